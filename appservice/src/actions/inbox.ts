import { randomBytes } from 'node:crypto';
import type { InboxItem, Message } from '../domain/model.ts';
import { iso, type MessageInFull, presentMessage } from '../domain/present.ts';
import type {
  FailingAgent,
  InboxItemView,
  ReadInbox,
  ReleaseItems,
  RenewItems,
  StopAnswers,
} from '../domain/schemas/work.ts';
import { mayReach } from '../domain/senders.ts';
import { clip } from '../domain/storable.ts';
import { awaitsAnswer, reasonFrom } from '../domain/answers.ts';
import { isCommand } from '../domain/commands.ts';
import { isVirtual } from '../domain/ids.ts';
import { dropItem, isSpent, recordFailure, recordSilence, returnItem } from '../ledger/failures.ts';
import { publishProfiles } from '../ledger/peers.ts';
import { stopAnswers } from '../ledger/stops.ts';
import { clearFailure, failuresFor } from '../store/failures.ts';
import { endItem, passOn } from '../ledger/inbox.ts';
import { leadUpTo, messagesInFull } from '../store/history.ts';
import * as store from '../store/inbox.ts';
import { updateInstance } from '../store/instances.ts';
import { pausesOn } from '../store/pauses.ts';
import { actingFor, entitled, findInstance } from './access.ts';
import { type Call, type Context, perform, performed, SUCCESS } from './call.ts';
import { pauseIn } from './paused.ts';

/** How much of what led up to a message comes with it: messages, characters of each, and characters in all. */
export const LEAD_UP = {
  direct: { count: 100, each: 4_000, total: 24_000 },
  thread: { count: 30, each: 4_000, total: 16_000 },
  // Much of a channel is about something else, and an agent pays for every word.
  channel: { count: 10, each: 1_500, total: 6_000 },
};

/** The newest messages that fit, oldest first. Those in `kept` are there even if they do not fit. */
export function quotedWithin(
  newestFirst: MessageInFull[],
  { each, total }: { each: number; total: number },
  kept: (string | null)[] = [],
): InboxItemView['thread'] {
  let room = total;
  return newestFirst
    .map(presentMessage)
    .map(({ message_id, sender_id, sender_name, sender_type, content, attachment }) => ({
      message_id,
      sender_id,
      sender_name,
      sender_type,
      content: clip(content, each),
      attachment,
    }))
    .filter((one) => (room -= one.content.length) >= 0 || kept.includes(one.message_id))
    .reverse();
}

/** It leaves out those who may not reach the inbox, or a thread would be their way in. */
async function threadOf(call: Call, item: InboxItem, message: Message): Promise<InboxItemView['thread']> {
  const { db, by, names, config } = call;
  const { thread_id, parent_message_id } = message;
  if (!awaitsAnswer(item) && thread_id === null) return [];
  const direct = item.kind === 'direct';
  const size = LEAD_UP[direct ? 'direct' : thread_id === null ? 'channel' : 'thread'];
  const [me, newestFirst] = await Promise.all([
    findInstance(call, by),
    leadUpTo(db, by, message, { direct, count: size.count }),
  ]);
  const heard = newestFirst
    .filter(({ sender_id }) => sender_id === by || mayReach(me, sender_id, names, config.federation))
    .filter(({ sender_id, content }) => isVirtual(sender_id) || !isCommand(content));
  return quotedWithin(heard, size, [thread_id, parent_message_id]);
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
    taken_before: item.times_taken > Number(item.lease_id !== null),
    lease_id: item.lease_id,
    lease_expires_at: iso(item.leased_until),
    set_aside: item.set_aside,
  };
  for (const { inbox } of call.ledger.features) Object.assign(view, await inbox?.fill(call, item, view));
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

/** Whether nobody waits for an item's answer any more: it was stopped or settled, or its message is gone. */
export const isWithdrawn = async ({ db, by }: Call, id: string) => ({
  withdrawn: !(await store.isLive(db, by, id)),
});

export const stop = (call: Call, { channel_id, instance_id, message_id }: StopAnswers) =>
  perform(call, async (tx) => {
    const access = await entitled(tx.db, call.by, channel_id, 'observer', 'stop an answer');
    // A full outbox is just when agents need stopping, so it cannot refuse this.
    tx.requester = null;
    const agent = instance_id === undefined ? undefined : call.names.canonical(instance_id);
    return { stopped: await stopAnswers(tx, access, { agent, messageId: message_id }) };
  });

export async function listFailingAgents({ db, by }: Call): Promise<{ agents: FailingAgent[] }> {
  const agents = (await failuresFor(db, by)).map(({ since, failed_at, ...failure }) => ({
    ...failure,
    since: since.toISOString(),
    failed_at: failed_at.toISOString(),
  }));
  return { agents };
}

// These three are the inbox's own housekeeping: safe to repeat, open to a paused agent, and not audited.

/** It ends the agent's failure even if the item has gone, as a step's item does with the step's result. */
export async function acknowledge(call: Call, ids: string[]) {
  await call.ledger.write(async (tx) => {
    const items = await store.deleteItems(tx.db, call.by, ids);
    for (const item of items) await endItem(tx, item, 'acknowledged');
    // An item that is cleared away without having been taken shows nothing about the agent.
    if (items.every((item) => item.lease_id !== null && !item.stopped)) await clearFailure(tx.db, call.by);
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
      if (item.set_aside || item.stopped) continue;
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
export const release = (call: Call, { item_ids, lease_id, delay, attempted, error, final }: ReleaseItems) =>
  call.ledger.write(async (tx) => {
    for (const found of (await store.itemsAmong(tx.db, call.by, item_ids)).filter(heldUnder(lease_id))) {
      // The worker's release may be a repeat, or come after its lease ran out, and then the item is set aside already.
      if (found.set_aside && error !== undefined) continue;
      const attempts = found.set_aside ? 0 : attempted ? found.attempts : untried(found);
      const item = { ...found, attempts };
      const isLast = isSpent(tx, item);
      if (found.set_aside) await store.updateItem(tx.db, item.id, { failure_told: false });
      if (error !== undefined) await recordFailure(tx, item, reasonFrom(error), final || isLast);
      else if (isLast && !final) await recordSilence(tx, item);

      if (final) {
        await dropItem(tx, item, 'gave_up');
      } else if (delay === 0 || isLast || item.stopped) {
        await returnItem(tx, item);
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
  return performed(call, async (tx) => {
    await updateInstance(tx.db, instance_id, { inbox_senders });
    await publishProfiles(tx, instance_id);
  });
}

export const newLeaseId = (): string => randomBytes(6).toString('hex');

export const leaseEnd = ({ config }: Pick<Context, 'config'>, seconds = config.agents.lease_seconds): Date =>
  new Date(Date.now() + seconds * 1000);
