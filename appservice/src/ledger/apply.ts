import type { Fact, Origin } from '../domain/facts.ts';
import { isVirtual } from '../domain/ids.ts';
import type { EventKey } from '../store/events.ts';
import { takeParked } from '../store/parked.ts';
import { archiveChannel, changeChannel, createChannel } from './channels.ts';
import { editMessage, linkRevision } from './edits.ts';
import { describeInstance } from './instances.ts';
import { changeMember, changeRole } from './members.ts';
import { linkReply } from './messages.ts';
import { closePattern, proposePattern } from './patterns.ts';
import { mirrorPattern, followPeer, noteMaker } from './peers.ts';
import { post } from './posting.ts';
import { addReaction, removeReaction } from './reactions.ts';
import { deleteMessage, redactEvent } from './removals.ts';
import { leaveEncryptedRoom } from './rooms.ts';
import type { Tx } from './tx.ts';

/**
 * Applies a fact and its consequences, whatever its source. One that began here has been authorised by
 * an action and goes to the outbox; one from Matrix has been authorised by the homeserver.
 */
export function apply(tx: Tx, fact: Fact, origin: Origin = null): Promise<unknown> {
  // A request is audited as a whole. What people do in Matrix is audited here.
  if (origin && !isVirtual(fact.by) && !fact.kind.endsWith('_linked')) {
    const about = {
      channel_id: fact.channelId,
      event_id: origin.eventId,
      ...('instanceId' in fact && { instance_id: fact.instanceId }),
    };
    tx.audit.push({ actor_id: fact.by, action: fact.kind, subject: about });
  }
  switch (fact.kind) {
    case 'message_posted':
      return post(tx, fact, origin);
    case 'reply_linked':
      return linkReply(tx, fact, origin);
    case 'message_edited':
      return editMessage(tx, fact, origin);
    case 'revision_linked':
      return linkRevision(tx, fact, origin);
    case 'message_deleted':
      return deleteMessage(tx, fact);
    case 'event_redacted':
      return redactEvent(tx, fact, origin);
    case 'reaction_added':
      return addReaction(tx, fact, origin);
    case 'reaction_removed':
      return removeReaction(tx, fact);
    case 'pattern_proposed':
      return proposePattern(tx, fact, origin);
    case 'pattern_withdrawn':
    case 'pattern_retired':
      return closePattern(tx, fact);
    case 'channel_created':
      return createChannel(tx, fact);
    case 'channel_changed':
      return changeChannel(tx, fact, origin);
    case 'channel_archived':
      return archiveChannel(tx, fact, origin);
    case 'room_encrypted':
      return leaveEncryptedRoom(tx, fact);
    case 'member_changed':
      return changeMember(tx, fact, origin);
    case 'role_changed':
      return changeRole(tx, fact, origin);
    case 'profile_changed':
    case 'state_reported':
      return describeInstance(tx, fact, origin);
    case 'room_made':
      return noteMaker(tx, fact);
    case 'peer_described':
      return followPeer(tx, fact, origin);
    case 'pattern_published':
      return mirrorPattern(tx, fact);
  }
}

/** Applies what was waiting for an event, and then what was waiting for that. */
export async function releaseParked(tx: Tx, arrived: EventKey): Promise<void> {
  for (const { fact, origin } of await takeParked(tx.db, arrived)) {
    await apply(tx, fact, origin);
    if (fact.kind === 'pattern_proposed') await releaseParked(tx, origin);
  }
}
