// The feed, for callers without a socket.
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { z } from 'zod';
import { LIMITS } from '../../domain/limits.ts';
import { type FeedFrame, feedFrames, withPosition } from '../../domain/schemas/frames.ts';
import { readEvents } from '../../domain/schemas/work.ts';
import type { Features } from '../../feature.ts';
import { Reader } from '../../feed/reader.ts';
import type { ApiCall } from '../calls.ts';
import { Download, route } from '../route.ts';
import { alarm, keepPresent } from '../waiting.ts';

const EVENT_STREAM = 'text/event-stream';
/** Proxies close a connection that stays silent. */
const KEEP_ALIVE_MS = 15_000;
const RETRY_MS = 500;

/** Presence and typing are left out: they would end every wait, and are stale by the next request. */
async function poll(call: ApiCall, { since, wait, limit }: z.infer<typeof readEvents>) {
  const { feed } = call;
  const clock = alarm(call, wait);
  const events: FeedFrame[] = [];
  const reader: Reader = new Reader(call.by, {
    send: ({ frame }) => {
      if (!('cursor' in frame)) return;
      if (events.push(frame) === limit) feed.unfollow(reader);
      clock.wake();
    },
    drained: () => Promise.resolve(),
  });
  const leave = keepPresent(call);
  try {
    await feed.follow(reader, since ?? null);
    await clock.sleep();
    return {
      events,
      cursor: (events.length === limit ? events.at(-1)?.cursor : undefined) ?? feed.cursorOf(reader),
    };
  } finally {
    feed.unfollow(reader);
    leave();
  }
}

async function stream(call: ApiCall, since: string | null): Promise<Download> {
  const { feed } = call;
  const signal = call.whileWanted();
  const body = new PassThrough();
  const write = (text: string) => {
    if (body.writableLength > LIMITS.unsentBytes) body.destroy();
    else if (body.writable) body.write(text);
  };
  const reader = new Reader(call.by, {
    send: ({ frame, bytes }) => {
      write(`${'cursor' in frame ? `id: ${frame.cursor}\n` : ''}data: ${bytes.toString()}\n\n`);
    },
    drained: async () => {
      if (body.writableNeedDrain) await once(body, 'drain', { signal });
    },
  });
  // A cursor that is refused gets an ordinary error, since nothing has been sent by then.
  const placed = Promise.withResolvers<undefined>();
  const open = () => {
    // With this id, a client that has had no frame yet resumes all the same.
    write(`id: ${feed.cursorOf(reader)}\nretry: ${RETRY_MS}\n\n`);
    placed.resolve(undefined);
  };
  feed.follow(reader, since, open).catch((error: unknown) => {
    placed.reject(error);
    body.end();
  });
  await placed.promise;
  const leave = keepPresent(call);
  const beat = setInterval(write, KEEP_ALIVE_MS, ':\n\n');
  const end = () => {
    clearInterval(beat);
    feed.unfollow(reader);
    leave();
    body.end();
  };
  if (signal.aborted) end();
  else signal.addEventListener('abort', end);
  return new Download(
    { 'content-type': EVENT_STREAM, 'cache-control': 'no-store', 'x-accel-buffering': 'no' },
    body,
  );
}

function frameWith(features: Features): z.ZodType<FeedFrame> {
  const frame: z.ZodType = z.xor(feedFrames(features).map(withPosition)).meta({ id: 'FeedFrame' });
  return frame as z.ZodType<FeedFrame>;
}

export const eventRoutes = (features: Features) => [
  route(
    'GET /api/events',
    {
      name: 'readEvents',
      summary: `Read the feed from a cursor. With \`Accept: ${EVENT_STREAM}\` it stays open, as server-sent events.`,
      only: 'instance',
      query: readEvents,
      answer: z.object({
        events: z.array(frameWith(features)),
        cursor: z.string().describe('The next `since`.'),
      }),
      gives: EVENT_STREAM,
    },
    (call, { query, request }) =>
      request.get('accept')?.includes(EVENT_STREAM)
        ? stream(call, request.get('last-event-id') ?? query.since ?? null)
        : poll(call, query),
  ),
];
