// Reading an event as it lies in a room's history, for a rebuild or a comparison.
import { z } from 'zod';
import type { Fact, Source } from '../../domain/facts.ts';
import { type ChannelId, type EventId, type InstanceId, isVirtual } from '../../domain/ids.ts';
import { STREAM_STATES, type StreamState } from '../../domain/vocabulary.ts';
import { relationOf } from './decode-message.ts';
import { decode, type Decoding } from './decode.ts';
import { KEY, type RoomEvent } from './wire.ts';

const streamed = z.object({ [KEY.message]: z.object({ stream: z.enum(STREAM_STATES) }) });

/** An event with what the Commons knows first hand while it runs, and otherwise has to read in it. */
export interface StoredEvent {
  raw: RoomEvent;
  source: Source;
  sender: InstanceId;
  facts: Fact[];
  redacted: boolean;
  /** Of a message or an edit of ours. */
  stream?: StreamState;
  /** Of a deleted message that has replies. */
  tombstone?: { nonce: string | null; threadRoot: EventId | null };
}

export function decodeStored(raw: RoomEvent, channelId: ChannelId, decoding: Decoding): StoredEvent {
  const { source, sender, facts } = decode(raw, channelId, decoding);
  const redacted = Boolean(raw.unsigned.redacted_because);
  if (redacted && raw.state_key === undefined) return { raw, source, sender, facts: [], redacted };
  const said = relationOf(raw.content).rel_type === 'm.replace' ? raw.content['m.new_content'] : raw.content;
  const stream = isVirtual(sender) ? streamed.safeParse(said).data?.[KEY.message].stream : undefined;
  return { raw, source, sender, facts, redacted, stream };
}
