import { randomBytes } from 'node:crypto';
import type { InboxItem, Message } from '../domain/model.ts';
import { iso, presentMessage } from '../domain/present.ts';
import type { InboxItemView, ReadInbox, ReleaseItems, RenewItems } from '../domain/schemas/work.ts';
import { mayReach } from '../domain/senders.ts';
import { clip } from '../domain/storable.ts';
import { returnItem } from '../ledger/deadlines.ts';
import { passOn } from '../ledger/inbox.ts';
import { leadUpTo, messagesInFull } from '../store/history.ts';
import * as store from '../store/inbox.ts';
import { updateInstance } from '../store/instances.ts';
import { pausesOn } from '../store/pauses.ts';
import { actingFor, findInstance } from './access.ts';
import { type Call, type Context, performed, SUCCESS } from './call.ts';
import { pauseIn } from './paused.ts';

/** How much of what led up to a message comes with it. An agent pays for every word. */
const LEAD_UP = { messages: 5, length: 600 };

/** It leaves out those who may not reach the inbox, or a thread would be their way in. */
async function threadOf(call: Call, item: InboxItem, message: Message): Promise<InboxItemView['thread']> {
  const { db, by, names, config } = call;
  const ids = await leadUpTo(db, message, item.kind === 'direct', LEAD_UP.messages);
  if (ids.length === 0) return [];
  const me = await findInstance(call, by);
  return (await messagesInFull(db, ids))
    .filter((one) => one.delivery !== 'failed' && !one.hidden_for.includes(by))
    .filter(({ sender_id }) => sender_id === by || mayReach(me, sender_id, names, config.federation))
    .sort((a, b) => a.seq - b.seq)
    .map(({ message_id, sender_id, sender_name, content }) => ({
      message_id,
      sender_id,
      sender_name,
      content: clip(content, LEAD_UP.length),
    }));
}

async function present(call: Call, item: InboxItem): Promise<InboxItemView[]> {
  const [message] = await messagesInFull(call.db, [item.message_id]);
  if (!message) return [];
  const view = {
    item_id: String(item.id),
    kind: item.kind,
    channel_id: item.channel_id,
    message: presentMessage(message),
    thread: await threadOf(call, item, message),
    attempts: item.attempts,
    lease_id: item.lease_id,
    lease_expires_at: iso(item.leased_until),
    set_aside: item.set_aside,
  };
  for (const { inbox } of call.ledger.features) Object.assign(view, await inbox?.fill(call, item));
  return [view as InboxItemView];
}

/**
 * A step for anyone goes to one idle agent at a time. Otherwise the whole team would read each such step
 * for one of them to win it, or one agent would take them all.
 */
async function leaseNext({ db, ledger, by }: Call, limit: number, lease: store.Lease): Promise<InboxItem[]> {
  const own = await store.leaseItems(db, by, limit, lease);
  if (own.length > 0 || !(await store.hasSharedOffer(db, by))) return own;
  return ledger.write((tx) => store.leaseSharedOffer(tx.db, by, lease));
}

/** Does not wait. */
export async function takeItems(call: Call, { limit, lease, peek }: Omit<ReadInbox, 'wait'>) {
  const found = await (peek
    ? store.peekItems(call.db, call.by, limit)
    : leaseNext(call, limit, { lease_id: newLeaseId(), leased_until: leaseEnd(call, lease) }));
  const items: InboxItemView[] = [];
  for (const item of found) items.push(...(await present(call, item)));
  return { items };
}

// These three are the inbox's own housekeeping: safe to repeat, open to a paused agent, and not audited.

export async function acknowledge(call: Call, ids: string[]) {
  await call.ledger.write(async (tx) => {
    for (const item of await store.deleteItems(tx.db, call.by, ids)) await passOn(tx, item);
  });
  return SUCCESS;
}

/** An item whose lease ran out can be taken back, as long as nobody else has it and it is not set aside. */
const heldUnder = (leaseId: string | undefined) => (item: InboxItem) =>
  leaseId === undefined || item.lease_id === leaseId || (item.lease_id === null && !item.set_aside);

/** The count without the turn that is under way. */
const untried = (item: InboxItem): number => item.attempts - Number(item.lease_id !== null);

/** A paused agent loses its items, which is how it learns to stop the work in hand. */
export const renew = (call: Call, { item_ids, lease, lease_id }: RenewItems) =>
  call.ledger.write(async (tx) => {
    const pauses = await pausesOn(tx.db, call.by);
    const leased_until = leaseEnd(call, lease);
    const kept = new Set<number>();
    for (const item of (await store.itemsAmong(tx.db, call.by, item_ids)).filter(heldUnder(lease_id))) {
      if (item.set_aside) continue;
      if (pauseIn(pauses, item.channel_id)) {
        await returnItem(tx, { ...item, attempts: untried(item) });
      } else {
        await store.updateItem(tx.db, item.id, { leased_until, lease_id: lease_id ?? item.lease_id });
        kept.add(item.id);
      }
    }
    const lost = item_ids.filter((id) => !kept.has(Number(id)));
    return { ...SUCCESS, lease_expires_at: leased_until.toISOString(), lost };
  });

/** Gives items back. One that was set aside starts afresh. */
export const release = (call: Call, { item_ids, lease_id, delay, attempted }: ReleaseItems) =>
  call.ledger.write(async (tx) => {
    for (const item of (await store.itemsAmong(tx.db, call.by, item_ids)).filter(heldUnder(lease_id))) {
      const attempts = item.set_aside ? 0 : attempted ? item.attempts : untried(item);
      if (delay === 0 || attempts >= call.config.agents.attempts) {
        await returnItem(tx, { ...item, attempts });
      } else {
        const later = { attempts, set_aside: false, lease_id: null, leased_until: leaseEnd(call, delay) };
        await store.updateItem(tx.db, item.id, later);
        await passOn(tx, item);
      }
    }
    return SUCCESS;
  });

export const getSenders = async (call: Call, id: string) => ({
  senders: (await actingFor(call, id)).inbox_senders,
});

export async function setSenders(call: Call, id: string, senders: string[] | null) {
  const { instance_id } = await actingFor(call, id);
  const inbox_senders =
    senders?.map((entry) => (entry.startsWith('*') ? entry : call.names.canonical(entry))) ?? null;
  return performed(call, (tx) => updateInstance(tx.db, instance_id, { inbox_senders }));
}

export const newLeaseId = (): string => randomBytes(6).toString('hex');

export const leaseEnd = ({ config }: Context, seconds = config.agents.lease_seconds): Date =>
  new Date(Date.now() + seconds * 1000);
