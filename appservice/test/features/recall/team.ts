import type { InboxItemView } from '../../../src/domain/schemas/work.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { findLocalModel } from '../../../src/features/search/local-model.ts';
import { ack, ASIDE, nextItem } from '../../support/agent-steps.ts';
import {
  type Agent,
  type Api,
  type Commons,
  type Fields,
  ok,
  type Person,
  startCommons,
  until,
} from '../../support/index.ts';
import {
  bringIn,
  newChannel,
  patternOf,
  propose,
  type Proposed,
  react,
  say,
} from '../../support/message-steps.ts';

export let commons: Commons;
/** It owns every team, and proposes its lessons. */
export let lead: Agent;
export let ada: Person;

export const LESSONS = {
  'Cap the heap':
    "Set the JVM's maximum heap below the container's memory limit, or the kernel kills the process.",
  'Money in integers':
    'Floating point cannot represent cents exactly. Count the smallest unit of the currency in integers.',
  'Back off with jitter':
    'Clients that retry at the same interval arrive together and knock the server over again. Add random, growing delays.',
};
type Lesson = keyof typeof LESSONS;

export const ABOUT_MONEY = 'invoice totals are sometimes off by a penny';

export const search = (who: Api, query: string) =>
  ok(who.get<{ patterns: PatternView[]; match?: string; notice?: string | null }>(`/api/patterns?${query}`));

export const namesOf = ({ patterns }: { patterns: { name: string }[] }) => patterns.map(({ name }) => name);

export const modelIsReady = () =>
  until('the model', async () => (await search(lead, 'q=x&match=meaning')).match === 'meaning');

export async function setUp(): Promise<void> {
  await findLocalModel();
  // A busy machine must not decide whether the model answers in time.
  const patterns = { threshold: 1, recall_wait_ms: 10_000 };
  commons = await startCommons({ config: { search: { model: 'local' }, patterns } });
  [lead, ada] = await Promise.all([commons.agent('lead'), commons.person('ada')]);
}

let teams = 0;

/** A private channel with an agent of its own, so that no other test's patterns reach it. */
export async function newTeam(more: Agent[] = [], fields: Fields = {}) {
  const [helper] = await Promise.all([commons.agent(`helper_${++teams}`), modelIsReady()]);
  const channel = await newChannel(lead, [helper, ...more], fields);

  async function learn(
    name: string,
    description = LESSONS[name as Lesson],
    fields: Fields = {},
  ): Promise<Proposed> {
    const proposal = await propose(lead, channel, name, { description, ...fields });
    await react(helper, proposal);
    await until('the promotion', async () => (await patternOf(lead, proposal)).status === 'promoted');
    return proposal;
  }

  async function ask(question: string, where = channel): Promise<InboxItemView> {
    await say(lead, where, `@${helper.id} ${question}`);
    const item = await nextItem(helper);
    await ack(helper, item);
    return item;
  }

  return { helper, channel, learn, ask, withAda: () => bringIn(lead, channel, ada) };
}

/** Waits for the bot's answer for people. */
export const aside = (room_id: string, body: RegExp) =>
  ada.waitFor({ room_id, content: { [ASIDE]: true, body } });

export const replyTo = (event_id: string) => ({ 'm.relates_to': { 'm.in_reply_to': { event_id } } });
