import { hash } from 'node:crypto';
import type { Duplex } from 'node:stream';
import PQueue from 'p-queue';
import type { WebSocket } from 'ws';
import { z } from 'zod';
import { readerOf } from '../actions/access.ts';
import type { Call } from '../actions/call.ts';
import { heartbeat } from '../actions/presence.ts';
import { continueStream, sendMessage, setTyping } from '../actions/sending.ts';
import { TYPING_SECONDS } from '../actions/typists.ts';
import { corkForThisTick } from '../domain/cork.ts';
import type { ActionName } from '../domain/feature-types.ts';
import type { ChannelId } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import { assertRole } from '../domain/permissions.ts';
import { type AnswerFrame, type ClientFrame, clientFrame, requestId } from '../domain/schemas/frames.ts';
import { parse, parseJson } from '../domain/schemas/parse.ts';
import type { Sent } from '../domain/schemas/views.ts';
import { Reader } from '../feed/reader.ts';
import { headWithMemberships } from '../store/feed.ts';
import { type ApiParts, type Caller, openCall } from './calls.ts';
import { problemOf } from './problems.ts';

const REPLAY_AHEAD_BYTES = 256 * 1024;

/** The routes that do the same, under whose names the audit log records these frames. */
const ACTIONS: Record<ClientFrame['type'], ActionName> = {
  send_message: 'sendMessage',
  stream: 'continueStream',
  typing: 'setTyping',
  heartbeat: 'heartbeat',
  subscribe: 'readEvents',
  unsubscribe: 'readEvents',
};

const identified = z.object({ request_id: requestId });

/** One open socket. Its frames are carried out one at a time, in order. */
export class Connection {
  readonly #socket: WebSocket;
  /** The TCP connection under the socket. */
  readonly #stream: Duplex;
  readonly #parts: ApiParts;
  readonly #caller: Caller & { isOnlooker: boolean };
  readonly #reader: Reader;
  readonly #turns = new PQueue({ concurrency: 1 });
  readonly #typingIn = new Set<ChannelId>();

  constructor(socket: WebSocket, stream: Duplex, parts: ApiParts, caller: Caller & { isOnlooker: boolean }) {
    this.#socket = socket;
    this.#stream = stream;
    this.#parts = parts;
    this.#caller = caller;
    this.#reader = new Reader(caller.by, {
      send: ({ bytes }) => {
        this.#write(bytes);
      },
      drained: () =>
        new Promise((resolve) => {
          if (socket.bufferedAmount <= REPLAY_AHEAD_BYTES) resolve();
          // An empty write completes once all earlier data is sent, or the connection has closed.
          else
            stream.write('', () => {
              resolve();
            });
        }),
    });
  }

  /** Resolves when the socket has closed and all that it sent has been done. */
  async run(since: string | null): Promise<void> {
    const { context, feed, presenceTracker, openConnections } = this.#parts;
    const { by, isOnlooker } = this.#caller;
    const release = openConnections.hold(this.#caller, this.#dismiss.bind(this, 1008, 'unauthorized'));
    const closed = new Promise((resolve) => this.#socket.once('close', resolve)).then(() => {
      feed.unfollow(this.#reader);
      release();
    });
    this.#turns.pause();
    this.#socket.on('message', (data: Buffer) => {
      this.#receive(data.toString());
    });
    // The library answers each ping, whether or not its answers are read.
    this.#socket.on('ping', this.#dropIfBehind.bind(this));
    try {
      if (!isOnlooker) await presenceTracker.arrive(by);
      await feed.follow(this.#reader, since, () => {
        const channels = [...this.#reader.memberships.keys()];
        this.#answer({
          type: 'connection',
          instance_id: by,
          channels,
          cursor: feed.cursorOf(this.#reader),
          timestamp: new Date().toISOString(),
        });
        this.#turns.start();
      });
    } catch (error) {
      const problem = problemOf(error, this.#parts.log);
      this.#answer({ type: 'error', error: problem });
      this.#dismiss(problem.retry_after === undefined ? 1008 : 1013, problem.code);
    }
    await closed;
    await this.#turns.onIdle();
    for (const channelId of this.#typingIn) context.typists.stop(channelId, by);
    if (!isOnlooker) await presenceTracker.depart(by);
  }

  /** The other end may ignore the close and go on sending, so nothing more of it is carried out. */
  #dismiss(code: number, reason: string): void {
    this.#turns.clear();
    this.#socket.removeAllListeners('message').resume();
    this.#socket.close(code, reason);
  }

  #dropIfBehind(): void {
    if (this.#socket.bufferedAmount > LIMITS.unsentBytes) this.#socket.terminate();
  }

  #write(json: Buffer | string): void {
    corkForThisTick(this.#stream);
    this.#dropIfBehind();
    this.#socket.send(json, { binary: false });
  }

  #answer(frame: AnswerFrame): void {
    this.#write(JSON.stringify(frame));
  }

  #receive(text: string): void {
    if (this.#turns.size >= LIMITS.waitingFrames) this.#socket.pause();
    void this.#turns.add(async () => {
      let request_id: z.infer<typeof requestId> | undefined;
      try {
        let raw: unknown;
        try {
          raw = parseJson(text);
          request_id = identified.safeParse(raw).data?.request_id;
        } finally {
          // Even an invalid frame counts against the rate limit.
          this.#parts.rateLimit.spend(this.#caller.bearer);
        }
        this.#answer({ type: 'ack', request_id, ...(await this.#carryOut(parse(clientFrame, raw))) });
      } catch (error) {
        this.#answer({ type: 'error', request_id, error: problemOf(error, this.#parts.log) });
      }
      if (this.#turns.size === 0) this.#socket.resume();
    });
  }

  async #carryOut(frame: ClientFrame): Promise<Sent | undefined> {
    const parts = this.#parts;
    // Clients often count their requests from 1 on each socket, so only an identical frame is a repeat.
    const key = hash('sha256', JSON.stringify(frame));
    const retry =
      frame.request_id === undefined || frame.type === 'heartbeat' ? null : { key, requestHash: key };
    const call = await openCall(parts, this.#caller, {
      action: ACTIONS[frame.type],
      retry,
      whileWanted: () => parts.stopping,
    });
    switch (frame.type) {
      case 'send_message':
        return sendMessage(call, frame.channel_id, frame);
      case 'stream':
        await continueStream({ ...call, subject: { message_id: frame.message_id } }, frame.message_id, frame);
        return undefined;
      case 'subscribe':
        for (const id of new Set(frame.channel_ids))
          assertRole(await readerOf(call, id), 'observer', 'subscribe');
        for (const id of frame.channel_ids) this.#reader.muted.delete(id);
        return undefined;
      case 'unsubscribe':
        for (const id of await this.#joinedAmong(call, frame.channel_ids)) this.#reader.muted.add(id);
        return undefined;
      case 'typing':
        await setTyping(call, frame.channel_id, frame.typing, TYPING_SECONDS.socket);
        this.#typingIn.add(frame.channel_id);
        return undefined;
      case 'heartbeat':
        await heartbeat(call, call.by, {
          status: frame.status,
          current_activity: frame.activity,
          current_phase: frame.phase,
        });
        return undefined;
    }
  }

  /** Asks the database, since a join may be committed and its entry not yet delivered. */
  async #joinedAmong({ db, by }: Call, ids: ChannelId[]): Promise<ChannelId[]> {
    const [, memberships] = await headWithMemberships(db, by);
    return ids.filter((id) => memberships.has(id));
  }
}
