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

/** Who is typing where. It lives in memory only, in every replica. */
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
    const typist = { channel_id, instance_id, instance_name };
    this.#add(typist, seconds);
    this.#signal({ type: 'typing', ...typist });
  }

  stop(channelId: ChannelId, instanceId: InstanceId): void {
    const typist = this.#remove(channelId, instanceId);
    if (typist) this.#signal({ type: 'typing_stopped', ...typist });
  }

  /** Follows another replica, which ends its own indicators. They run out here only if it dies. */
  learn(frame: SignalFrame): void {
    if (frame.type === 'typing_stopped') this.#remove(frame.channel_id, frame.instance_id);
    if (frame.type !== 'typing') return;
    const { channel_id, instance_id, instance_name } = frame;
    this.#add({ channel_id, instance_id, instance_name }, TYPING_SECONDS.socket + 1);
  }

  #add(typist: Typist, seconds: number): void {
    const { channel_id, instance_id } = typist;
    this.#remove(channel_id, instance_id);
    const expiry = setTimeout(this.stop.bind(this, channel_id, instance_id), seconds * 1000).unref();
    this.#now.set(`${channel_id} ${instance_id}`, { typist, expiry });
  }

  #remove(channelId: ChannelId, instanceId: InstanceId): Typist | undefined {
    const key = `${channelId} ${instanceId}`;
    const typing = this.#now.get(key);
    clearTimeout(typing?.expiry);
    this.#now.delete(key);
    return typing?.typist;
  }
}
