import type { FeedEntry } from '../domain/feed.ts';
import type { ChannelId, InstanceId } from '../domain/ids.ts';
import type { FeedFrame, SignalFrame } from '../domain/schemas/frames.ts';
import type { Memberships } from '../store/feed.ts';
import type { EncodedFrame, Rendered } from './render.ts';

/** Where a reader's frames go. */
export interface FrameSink {
  send(encoded: EncodedFrame<FeedFrame | SignalFrame>): void;
  /** Resolves when it can take more, so that a replay goes at its reader's pace. */
  drained(): Promise<void>;
}

/** One instance's place in the feed, and what it is to get of it. */
export class Reader {
  readonly instanceId: InstanceId;
  readonly sink: FrameSink;
  /** It has been offered everything up to here. */
  seq = 0;
  /** As they stood at `seq`, or during a replay as they stand now. */
  memberships: Memberships = new Map();
  /** Channels that it does not follow. It still gets the frames that are addressed to it alone. */
  readonly muted = new Set<ChannelId>();
  closed = false;

  constructor(instanceId: InstanceId, sink: FrameSink) {
    this.instanceId = instanceId;
    this.sink = sink;
  }

  /** Offers the next entry as it is committed. */
  offerLive(rendered: Rendered): void {
    if (rendered.entry.seq <= this.seq) return;
    if (rendered.entry.instance_id === this.instanceId) this.#learn(rendered.entry);
    this.offer(rendered);
  }

  offer(rendered: Rendered): void {
    const { seq, channel_id, audience, instance_id } = rendered.entry;
    this.seq = seq;
    const preference = this.memberships.get(channel_id);
    const named = instance_id === this.instanceId || audience === 'everyone';
    if (!named && (audience !== 'members' || preference === undefined)) return;
    const encoded = rendered.frameFor(this.instanceId, preference ?? 'none');
    if (!encoded) return;
    const personal = named || (encoded.frame.type === 'notification' && encoded.frame.reason !== 'message');
    if (personal || !this.muted.has(channel_id)) this.sink.send(encoded);
  }

  offerSignal(encoded: EncodedFrame<SignalFrame>): void {
    const { frame } = encoded;
    if ('channel_id' in frame) {
      if (!this.memberships.has(frame.channel_id) || this.muted.has(frame.channel_id)) return;
      if (frame.type !== 'read' && frame.instance_id === this.instanceId) return;
    }
    this.sink.send(encoded);
  }

  #learn({ channel_id, news }: FeedEntry): void {
    if (news.type === 'preference') {
      this.memberships.set(channel_id, news.notification_preference);
    } else if (news.type === 'member' && news.membership === 'join') {
      if (!this.memberships.has(channel_id)) this.memberships.set(channel_id, 'all');
    } else if (news.type === 'member' || (news.type === 'channel' && news.event === 'purged')) {
      this.memberships.delete(channel_id);
      this.muted.delete(channel_id);
    }
  }
}
