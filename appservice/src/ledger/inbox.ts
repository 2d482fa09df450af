import { CORE_AGENTS } from '../config/hosted.ts';
import { hasLeft, notTrusted } from '../domain/addressing-notices.ts';
import { absence, heldUp, heldUpAtHome, mayNotPost, noModel, notListening } from '../domain/announcements.ts';
import { type InstanceId, isVirtual, isWebhook, type MessageId, SYSTEM } from '../domain/ids.ts';
import type { InboxItem, Instance, Message, Pause } from '../domain/model.ts';
import { isJoined, mayPost } from '../domain/permissions.ts';
import { mayReach } from '../domain/senders.ts';
import type { ItemEnd, ItemKind } from '../domain/vocabulary.ts';
import { getChannel } from '../store/channels.ts';
import { hasItemFrom, insertItems, type NewItem, rivalOffers } from '../store/inbox.ts';
import { getInstances } from '../store/instances.ts';
import { getMember } from '../store/members.ts';
import { pausesOn } from '../store/pauses.ts';
import { tokensOf } from '../store/tokens.ts';
import { bindsOnlyUs } from './pause-reach.ts';
import { queueAside } from './people-first.ts';
import type { Tx } from './tx.ts';

/** Wakes whoever is waiting on the inbox. */
export function tellOfItem(tx: Tx, { id, instance_id, channel_id, kind }: InboxItem): void {
  tx.tellInstance(channel_id, instance_id, { type: 'inbox', channel_id, item_id: String(id), kind });
}

export async function putInInbox(tx: Tx, ...items: NewItem[]): Promise<void> {
  const wanted = items.filter(
    ({ instance_id }) => isVirtual(instance_id) && instance_id !== SYSTEM && !isWebhook(instance_id),
  );
  if (wanted.length > 0) for (const item of await insertItems(tx.db, wanted)) tellOfItem(tx, item);
}

/** For an item whose lease ends. If it offers a step, the others to whom that is offered may now have it. */
export async function passOn(tx: Tx, item: InboxItem): Promise<void> {
  if (item.step === null || item.lease_id === null) return;
  for (const rival of await rivalOffers(tx.db, item)) tellOfItem(tx, rival);
}

/** For an item that has just been deleted. */
export async function endItem(tx: Tx, item: InboxItem, how: ItemEnd): Promise<void> {
  await tx.callHooks('itemEnded', item, how);
  await passOn(tx, item);
}

export type Addressees = Map<InstanceId, ItemKind>;

/** Whether it is a CORE agent that nothing stands behind: no model, and no program with a token of its own. */
export async function lacksModel(
  tx: Pick<Tx, 'db' | 'config'>,
  { instance_id, status, metadata }: Instance,
): Promise<boolean> {
  const { models, hosted_agents } = tx.config;
  if (status !== 'offline' || !CORE_AGENTS.includes(instance_id)) return false;
  if (models.default ?? hosted_agents[instance_id]) return false;
  return metadata.hosted === true || (await tokensOf(tx.db, instance_id)).length === 0;
}

/** Why a person will have to wait for an agent. They are told once for each pause or absence, however much they write. */
async function holdUpOf(tx: Tx, message: Message, agent: Instance): Promise<Pause[] | 'offline' | null> {
  // A hold of the loop guard is left out, since a person's message ends it.
  const pauses = (await pausesOn(tx.db, agent.instance_id)).filter(
    ({ ends_at, channel_id }) =>
      ends_at === null && (channel_id === null || channel_id === message.channel_id),
  );
  if (pauses.length === 0 && agent.status !== 'offline') return null;
  const since = new Date(Math.max(0, ...pauses.map(({ created_at }) => created_at.getTime())));
  if (await hasItemFrom(tx.db, agent.instance_id, message, since)) return null;
  return pauses.length > 0 ? pauses : 'offline';
}

async function pauseNotice(tx: Tx, { sender_id }: Message, name: string, pauses: Pause[]): Promise<string> {
  if (tx.names.isForeign(sender_id))
    for (const pause of pauses) if (await bindsOnlyUs(tx, pause)) return heldUpAtHome(name, tx.names.server);
  return heldUp(name, pauses);
}

/** Why an agent takes no message from a sender, in words for that sender. */
export function refusalOf(
  { names, config }: Pick<Tx, 'names' | 'config'>,
  agent: Instance,
  sender: InstanceId,
): string {
  const isMatterOfTrust = agent.inbox_senders === null && !mayReach(agent, sender, names, config.federation);
  return isMatterOfTrust
    ? notTrusted(agent.instance_name, names.server, names.serverOf(sender))
    : notListening(agent.instance_name);
}

/**
 * Returns the agents that take no message from its sender. A person who writes to an agent that will not answer now is
 * told why, and so is another server's agent that is refused.
 */
export async function fillInboxes(tx: Tx, message: Message, addressees: Addressees): Promise<InstanceId[]> {
  const { channel_id, message_id, sender_id } = message;
  const isByPerson = message.sender_type === 'human' && !isVirtual(sender_id);
  const isByRemoteAgent = !isByPerson && tx.names.isForeign(sender_id) && message.message_type !== 'event';
  const refusing: InstanceId[] = [];
  const absent: string[] = [];
  const modelless: Instance[] = [];
  const notices: string[] = [];
  for (const recipient of await getInstances(tx.db, [...addressees.keys()].filter(isVirtual))) {
    const { instance_id, instance_name: name } = recipient;
    const kind = addressees.get(instance_id) ?? 'mention';
    const member = await getMember(tx.db, channel_id, instance_id);
    if (!isJoined(member)) {
      await tx.callHooks('inboxSkipped', message, [instance_id], 'not_member');
      if (isByPerson && kind === 'reply') notices.push(hasLeft(name));
      continue;
    }
    const isCalledOn = isByPerson && instance_id !== SYSTEM;
    const listens =
      member?.notification_preference !== 'none' &&
      mayReach(recipient, sender_id, tx.names, tx.config.federation);
    if (!listens) {
      const list = recipient.inbox_senders === null ? 'trust' : 'senders';
      const reason = member?.notification_preference === 'none' ? 'muted' : list;
      await tx.callHooks('inboxSkipped', message, [instance_id], reason);
      refusing.push(instance_id);
      if (isCalledOn || isByRemoteAgent) notices.push(refusalOf(tx, recipient, sender_id));
      continue;
    }
    const channel = isCalledOn && (await getChannel(tx.db, channel_id));
    const holdUp = isByPerson ? await holdUpOf(tx, message, recipient) : null;
    if (channel && !channel.archived_at && !mayPost({ instanceId: instance_id, channel, member }))
      notices.push(mayNotPost(name));
    else if (holdUp && holdUp !== 'offline') notices.push(await pauseNotice(tx, message, name, holdUp));
    else if (isByPerson && (await lacksModel(tx, recipient))) modelless.push(recipient);
    else if (holdUp) absent.push(name);
    await putInInbox(tx, { instance_id, kind, channel_id, message_id });
  }
  if (absent.length > 0) notices.push(absence(absent));
  if (modelless.length > 0) notices.push(noModel(modelless));
  if (notices.length === 0) return refusing;
  const aside = { op: 'aside', messageId: message_id, text: notices.join('\n\n') } as const;
  await queueAside(tx, channel_id, { ...aside, ...(isByRemoteAgent && { unheardBy: refusing }) });
  return refusing;
}

/**
 * Answers a message for the people in its room. An aside is no message, so agents never pay to read it. It is redacted
 * when a message that it `quotes` is deleted.
 */
export function sayAside(
  tx: Tx,
  about: Pick<Message, 'channel_id'> & { message_id: MessageId | null },
  text: string,
  quotes: MessageId[] = [],
): Promise<void> {
  return queueAside(tx, about.channel_id, {
    op: 'aside',
    messageId: about.message_id,
    text,
    ...(quotes.length > 0 && { quotes }),
  });
}
