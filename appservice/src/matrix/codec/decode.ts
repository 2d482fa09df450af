// From an event in a channel's room to the facts that it states.
import type { Fact, InChannel, Source } from '../../domain/facts.ts';
import type { ChannelId } from '../../domain/ids.ts';
import type { Names } from '../../domain/names.ts';
import { reactionTypeOf } from '../../domain/reactions.ts';
import { clip } from '../../domain/storable.ts';
import type { Features } from '../../feature.ts';
import type { Inbound } from '../../ledger/inbound.ts';
import { decodeSaid } from './decode-kinds.ts';
import { relationOf } from './decode-message.ts';
import { decodeState } from './decode-state.ts';
import { decodePeerProfile, decodeUnheard } from './peers.ts';
import { identifier, isSoftFailed, KEY, type RoomEvent } from './wire.ts';

export const sourceOf = (event: RoomEvent): Source => ({
  roomId: event.room_id,
  eventId: event.event_id,
  at: event.origin_server_ts,
});

export interface Decoding {
  names: Names;
  features: Features;
}

export function decode(event: RoomEvent, channelId: ChannelId, decoding: Decoding): Inbound {
  const sender = decoding.names.instanceId(event.sender);
  const facts = isSoftFailed(event) ? [] : factsIn(event, { channelId, by: sender }, decoding);
  const txnId =
    identifier.safeParse(event.content[KEY.txn]).data ??
    facts.find((fact) => fact.kind === 'message_posted')?.nonce;
  return { source: sourceOf(event), sender, txnId: txnId ?? null, facts };
}

function factsIn(event: RoomEvent, who: InChannel, { names, features }: Decoding): Fact[] {
  const { type, content } = event;
  const ofFeatures = () => features.flatMap((feature) => feature.decode?.(event, who, names) ?? []);
  if (event.state_key !== undefined) {
    const replacement = type === 'm.room.tombstone' && identifier.safeParse(content.replacement_room).data;
    if (replacement && event.state_key === '') return [{ kind: 'room_upgraded', ...who, replacement }];
    const said = decodeSaid(event, who, names);
    if (said) return [said];
    return [...decodeState(event, who, names), ...decodePeerProfile(event, who, names), ...ofFeatures()];
  }
  if (type === 'm.room.redaction') {
    // Before room version 11 the content's `redacts` is the sender's word, which the homeserver has not checked.
    const eventId = event.redacts ?? identifier.safeParse(content.redacts).data;
    return eventId === undefined ? [] : [{ kind: 'event_redacted', ...who, eventId }];
  }
  // It was redacted before it reached us, and the redaction itself may never come.
  if (event.unsigned.redacted_because) return [{ kind: 'event_redacted', ...who, eventId: event.event_id }];

  const said = decodeSaid(event, who, names);
  if (said) return [said];
  if (type === 'm.room.message') return decodeUnheard(event, who, names);
  const { rel_type, event_id: eventId, key } = relationOf(content);
  if (type === 'm.reaction' && rel_type === 'm.annotation' && eventId && key) {
    return [
      { kind: 'reaction_added', ...who, target: { eventId }, reactionType: reactionTypeOf(clip(key, 500)) },
    ];
  }
  return ofFeatures();
}
