import type { ChannelId, InstanceId } from '../domain/ids.ts';
import type { Instance } from '../domain/model.ts';
import type { SignalFrame } from '../domain/schemas/frames.ts';

/** How long an indicator lasts. On a socket it can last longer, since it also ends when the socket does. */
export const TYPING_SECONDS = { request: 30, socket: 120 } as const;

interface Typist {
  channel_id: ChannelId;
  instance_id: InstanceId;
  instance_name: string;
}

/** Who is typing where. It lives in memory only. */
export class Typists {
  readonly #now = new Map<string, { typist: Typist; expiry: NodeJS.Timeout }>();
  readonly #signal: (frame: SignalFrame) => void;

  constructor(signal: (frame: SignalFrame) => void) {
    this.#signal = signal;
  }

  get all(): Typist[] {
    return [...this.#now.values()].map(({ typist }) => typist);
  }

  start(channel_id: ChannelId, { instance_id, instance_name }: Instance, seconds: number): void {
    const key = `${channel_id} ${instance_id}`;
    const typist = { channel_id, instance_id, instance_name };
    clearTimeout(this.#now.get(key)?.expiry);
    const expiry = setTimeout(this.stop.bind(this, channel_id, instance_id), seconds * 1000).unref();
    this.#now.set(key, { typist, expiry });
    this.#signal({ type: 'typing', ...typist });
  }

  stop(channelId: ChannelId, instanceId: InstanceId): void {
    const key = `${channelId} ${instanceId}`;
    const typing = this.#now.get(key);
    if (!typing) return;
    clearTimeout(typing.expiry);
    this.#now.delete(key);
    this.#signal({ type: 'typing_stopped', ...typing.typist });
  }
}
