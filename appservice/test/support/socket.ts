import { randomUUID } from 'node:crypto';
import { WebSocket } from 'ws';
import type { Fields } from './api.ts';
import { checkFrame } from './contract.ts';
import { describeMatch, type Match, matcher } from './match.ts';
import { until, type WaitOptions } from './until.ts';

export type Frame = Fields & { type: string };

/** A WebSocket that keeps every frame, so a test can act first and wait afterwards. */
export class Socket {
  readonly frames: Frame[] = [];
  /** For what this class does not cover, such as timing frames or pausing the stream. */
  readonly raw: WebSocket;
  #closing: { code: number; reason: string } | undefined;

  private constructor(url: string) {
    this.raw = new WebSocket(url);
    this.raw.on('message', (data: Buffer) => {
      const frame = JSON.parse(data.toString()) as Frame;
      checkFrame(frame);
      this.frames.push(frame);
    });
    this.raw.on('close', (code, reason) => (this.#closing = { code, reason: reason.toString() }));
  }

  /** Rejects if the upgrade is refused, with the status in the message. */
  static open(url: string): Promise<Socket> {
    const socket = new Socket(url);
    return new Promise((resolve, reject) => {
      socket.raw.on('error', reject).on('open', () => {
        resolve(socket);
      });
    });
  }

  /** A string is sent as it is, so that a frame can be malformed. */
  send(frame: Fields | string): void {
    this.raw.send(typeof frame === 'string' ? frame : JSON.stringify(frame));
  }

  /** Sends a frame with a `request_id`, and gives the `ack` or `error` that answers it. */
  request(frame: Fields): Promise<Frame> {
    const { request_id = randomUUID() } = frame;
    const after = this.frames.length;
    this.send({ ...frame, request_id });
    return this.waitFor({ type: /^(ack|error)$/, request_id }, { after });
  }

  /** Throws unless it is acknowledged. */
  async subscribe(...channelIds: string[]): Promise<void> {
    const answer = await this.request({ type: 'subscribe', channel_ids: channelIds });
    if (answer.type !== 'ack') throw new Error(`Could not subscribe: ${JSON.stringify(answer)}`);
  }

  /** The frames so far that match. */
  all<Shape extends Frame = Frame>(match: Match<Shape>): Shape[] {
    return (this.frames as Shape[]).filter(matcher(match));
  }

  /** The first frame that matches, past or future. `after` skips that many frames. */
  waitFor<Shape extends Frame = Frame>(
    match: Match<Shape>,
    { after = 0, ...options }: WaitOptions & { after?: number } = {},
  ): Promise<Shape> {
    const find = (): Shape | undefined => (this.frames as Shape[]).slice(after).find(matcher(match));
    const seen = () => ({ closed: this.#closing ?? false, lastFrames: this.frames.slice(-10) });
    return until(`a frame like ${describeMatch(match)}`, find, { seen, ...options });
  }

  /** Waits for either side to close it. */
  closed(): Promise<{ code: number; reason: string }> {
    return until('the socket to close', () => this.#closing);
  }

  async close(): Promise<void> {
    this.raw.close();
    await this.closed();
  }
}
