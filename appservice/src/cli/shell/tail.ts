import { hasCode } from '../../../client/errors.ts';
import type { Client, Message } from '../../../client/index.ts';
import { rest } from '../../../client/timing.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import { stopSignal } from '../../stack/stop-signal.ts';
import type { ShellOptions } from './connect.ts';
import { messageText, oneLine, show } from './terminal.ts';

const HISTORY = 'GET /api/channels/{channel_id}/messages';
const POLL_MS = 2_000;

export interface TailOptions extends ShellOptions {
  lines: number;
  follow: boolean;
}

/** Polls for messages. The admin token and an agent that has not joined get no frames for the channel. */
async function* poll(
  client: Client,
  channel_id: string,
  recent: Message[],
  signal: AbortSignal,
): AsyncGenerator<Message> {
  const persist = { signal, patienceMs: Infinity };
  let after = recent.at(-1)?.created_at;
  let open = recent.filter(({ stream }) => stream === 'open');
  for (;;) {
    await rest(POLL_MS, signal);
    const news: Message[] = [];
    for (let cursor: string | null = ''; cursor !== null;) {
      const query = { channel_id, after, page_size: LIMITS.pageSize };
      const page: { messages: Message[]; pagination: { next_cursor: string | null } } = await client.request(
        HISTORY,
        { ...query, cursor: cursor || undefined },
        persist,
      );
      news.unshift(...page.messages.reverse());
      cursor = page.pagination.next_cursor;
    }
    after = news.at(-1)?.created_at ?? after;
    for (const { message_id } of open) {
      try {
        news.unshift(await client.request('GET /api/messages/{message_id}', { message_id }, persist));
      } catch (error) {
        if (!hasCode(error, 'not_found')) throw error;
      }
    }
    open = news.filter(({ stream }) => stream === 'open');
    yield* news;
  }
}

async function* listen(
  client: Client,
  channelId: string,
  since: string,
  signal: AbortSignal,
): AsyncGenerator<Message> {
  const onDisconnect = ({ message }: Error) => {
    console.error(oneLine(`commons: ${message} Reconnecting.`));
  };
  for await (const frame of client.frames({ since, signal, onDisconnect })) {
    if ((frame.type === 'message' || frame.type === 'message_edited') && frame.channel_id === channelId)
      yield frame.message;
  }
}

export async function tail(client: Client, channel_id: string, options: TailOptions): Promise<void> {
  const { lines, follow } = options;
  const me = await client.request('GET /api/me');
  const { role } = await client.request('GET /api/channels/{channel_id}', { channel_id });
  // The cursor is taken before the history is read, so that no message falls between the two.
  const feed =
    follow && me.instance_id !== SYSTEM && role !== null ? await client.request('GET /api/events') : null;
  const recent = (
    await client.request(HISTORY, { channel_id, page_size: Math.max(1, lines) })
  ).messages.reverse();

  const isWhole = ({ stream }: Message) => !follow || stream !== 'open';
  const version = ({ message_id, edited_at, stream }: Message) => [message_id, edited_at, stream].join();
  const known = new Set(recent.map(version));
  for (const message of lines === 0 ? [] : recent.filter(isWhole)) show(options, message, messageText);
  if (!follow) return;

  const signal = stopSignal();
  try {
    for await (const message of feed
      ? listen(client, channel_id, feed.cursor, signal)
      : poll(client, channel_id, recent, signal)) {
      // A replay gives a message as it is now, once for its posting and once for each change.
      if (!isWhole(message) || known.has(version(message))) continue;
      known.add(version(message));
      if (known.size > 10 * LIMITS.pageSize) known.delete(known.values().next().value ?? '');
      show(options, message, messageText);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
