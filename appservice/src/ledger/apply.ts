import type { ChatFact, Fact, Origin } from '../domain/facts.ts';
import { isVirtual } from '../domain/ids.ts';
import type { FactHandler, Features } from '../feature.ts';
import { type EventKey, getEvent } from '../store/events.ts';
import { takeParked } from '../store/parked.ts';
import { changeChannel } from './channel-changes.ts';
import { archiveChannel, createChannel } from './channels.ts';
import { editMessage, linkRevision } from './edits.ts';
import { describeInstance } from './instances.ts';
import { aliasKinds } from './lookups.ts';
import { changeMember, changeRole } from './members.ts';
import { linkReply } from './messages.ts';
import { post } from './posting.ts';
import { addReaction, removeReaction } from './reactions.ts';
import { deleteMessage, redactEvent } from './removals.ts';
import { noteMaker } from './rooms.ts';
import { takeProfile } from './shared-pauses.ts';
import type { Tx } from './tx.ts';
import { tellOfUnheard } from './unreached.ts';
import { noteUpgrade } from './upgrades.ts';

const CHAT_FACTS: { [Kind in ChatFact['kind']]: FactHandler<ChatFact & { kind: Kind }>['apply'] } = {
  message_posted: post,
  reply_linked: linkReply,
  message_edited: editMessage,
  revision_linked: linkRevision,
  message_deleted: deleteMessage,
  event_redacted: redactEvent,
  reaction_added: addReaction,
  reaction_removed: removeReaction,
  channel_created: createChannel,
  channel_changed: changeChannel,
  channel_archived: (tx, fact) => archiveChannel(tx, fact),
  room_upgraded: noteUpgrade,
  member_changed: changeMember,
  role_changed: changeRole,
  profile_changed: describeInstance,
  state_reported: describeInstance,
  room_made: noteMaker,
  peer_profiled: takeProfile,
  message_unheard: tellOfUnheard,
};

/** The handler of a feature's fact. There is none for the chat's own. */
export const featureFact = (features: Features, { kind }: Fact): FactHandler<Fact> | undefined =>
  features
    .map(({ facts }) => (facts as Partial<Record<string, FactHandler<Fact>>> | undefined)?.[kind])
    .find(Boolean);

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
  const handler = featureFact(tx.features, fact) ?? { apply: CHAT_FACTS[fact.kind as ChatFact['kind']] };
  return handler.apply(tx, fact, origin);
}

/** Whether a feature's fact has made its event stand for a message, so that others may have been waiting for it. */
export async function isAlias(tx: Tx, fact: Fact, key: EventKey): Promise<boolean> {
  const event = featureFact(tx.features, fact) && (await getEvent(tx.db, key));
  return Boolean(event && aliasKinds(tx).includes(event.kind));
}

/** Applies what was waiting for an event, and then what was waiting for that. */
export async function releaseParked(tx: Tx, arrived: EventKey): Promise<void> {
  for (const { fact, origin } of await takeParked(tx.db, arrived)) {
    await apply(tx, fact, origin);
    if (await isAlias(tx, fact, origin)) await releaseParked(tx, origin);
  }
}
