// The one Commons that the tests of webhooks share.
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import { BOARD, enter } from '../../support/agent-steps.ts';
import {
  type Api,
  type Commons,
  commonsCommand,
  ok,
  type Person,
  startCommons,
} from '../../support/index.ts';

export let commons: Commons;
export let ada: Person;
export let board: string;

export async function setUp(): Promise<void> {
  commons = await startCommons({
    config: { announcements: { emergence: false, welcome: false }, log: { level: 'debug' } },
  });
  ada = await commons.person('ada');
  board = await enter(commons, ada, BOARD);
}

/** What someone has posted in a channel, oldest first. */
export const postsOf = async (reader: Api, channel: string, sender: string): Promise<MessageView[]> =>
  (
    await ok(reader.get<{ messages: MessageView[] }>(`/api/channels/${channel}/messages?from=${sender}`))
  ).messages.reverse();

/** Runs `commons webhook` as the admin, and gives what it prints. */
export async function webhookCommand(...args: string[]): Promise<string> {
  const env = { COMMONS_URL: commons.url, COMMONS_TOKEN: commons.config.api.admin_token };
  const { stdout, stderr } = await commonsCommand(['webhook', ...args], { env }).ended;
  return stdout + stderr;
}
