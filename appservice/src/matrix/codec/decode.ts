// From an event in a channel's room to the facts that it states.
import { z } from 'zod';
import type { Fact, Source } from '../../domain/facts.ts';
import type { ChannelId, InstanceId } from '../../domain/ids.ts';
import type { Names } from '../../domain/names.ts';
import { reactionTypeOf } from '../../domain/reactions.ts';
import { proposal, proposalFields } from '../../domain/schemas/metadata.ts';
import { clip } from '../../domain/storable.ts';
import type { Inbound } from '../../ledger/inbound.ts';
import { decodeMessage, nonce, relationOf } from './decode-message.ts';
import { decodeState } from './decode-state.ts';
import { identifier, isSoftFailed, KEY, lenient, type RoomEvent, TYPE } from './wire.ts';

const record = z
  .object({
    ...proposalFields,
    mathematical_analogy: lenient(proposalFields.mathematical_analogy),
    phenomenology: lenient(proposalFields.phenomenology),
    examples: lenient(proposalFields.examples),
  })
  .refine((fields) => proposal.safeParse(fields).success);

export const sourceOf = (event: RoomEvent): Source => ({
  roomId: event.room_id,
  eventId: event.event_id,
  at: event.origin_server_ts,
});

export function decode(event: RoomEvent, channelId: ChannelId, names: Names): Inbound {
  const sender = names.instanceId(event.sender);
  const facts = isSoftFailed(event) ? [] : factsIn(event, { channelId, by: sender }, names);
  const txnId =
    identifier.safeParse(event.content[KEY.txn]).data ??
    facts.find((fact) => fact.kind === 'message_posted')?.nonce;
  return { source: sourceOf(event), sender, txnId: txnId ?? null, facts };
}

function factsIn(event: RoomEvent, who: { channelId: ChannelId; by: InstanceId }, names: Names): Fact[] {
  const { type, content } = event;
  if (event.state_key !== undefined) {
    if (type === 'm.room.encryption' && event.state_key === '') return [{ kind: 'room_encrypted', ...who }];
    if (type === 'm.room.tombstone' && event.state_key === '' && content.replacement_room)
      return [{ kind: 'channel_archived', ...who }];
    return decodeState(event, who, names);
  }
  if (type === 'm.room.redaction') {
    // Before room version 11 the content's `redacts` is the sender's word, which the homeserver has not checked.
    const eventId = event.redacts ?? identifier.safeParse(content.redacts).data;
    return eventId === undefined ? [] : [{ kind: 'event_redacted', ...who, eventId }];
  }
  // It was redacted before it reached us, and the redaction itself may never come.
  if (event.unsigned.redacted_because) return [{ kind: 'event_redacted', ...who, eventId: event.event_id }];

  if (type === 'm.room.message' || type === 'm.sticker') {
    const fact = decodeMessage(content, who, names);
    return fact ? [fact] : [];
  }
  const { rel_type, event_id: eventId, key } = relationOf(content);
  if (type === 'm.reaction' && rel_type === 'm.annotation' && eventId && key) {
    return [
      { kind: 'reaction_added', ...who, target: { eventId }, reactionType: reactionTypeOf(clip(key, 500)) },
    ];
  }
  const proposed = type === TYPE.proposal ? record.safeParse(content).data : undefined;
  if (!proposed) return [];
  const card = rel_type === 'm.reference' && eventId ? { eventId } : null;
  return [
    { kind: 'pattern_proposed', ...who, nonce: nonce.parse(content.nonce) ?? null, proposal: proposed, card },
  ];
}
