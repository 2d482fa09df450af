import { iso, presentMessage } from '../domain/present.ts';
import type { InboxItemView, ReadInbox, ReleaseItems, RenewItems } from '../domain/schemas/work.ts';
import { clip } from '../domain/storable.ts';
import type { InboxItem } from '../domain/work.ts';
import { returnItem } from '../ledger/deadlines.ts';
import { messagesInFull } from '../store/history.ts';
import * as store from '../store/inbox.ts';
import { updateInstance } from '../store/instances.ts';
import { getTask } from '../store/tasks.ts';
import { leadUpTo } from '../store/threads.ts';
import { actingFor } from './access.ts';
import { getApproval } from './approvals.ts';
import { type Call, performed, SUCCESS } from './call.ts';
import { leaseEnd, newLeaseId } from './leases.ts';
import { presentTasks } from './task-views.ts';

/** How much of what led up to a message comes with it. An agent pays for every word. */
const LEAD_UP = { messages: 5, length: 600 };

async function present(call: Call, item: InboxItem): Promise<InboxItemView[]> {
  const [message] = await messagesInFull(call.db, [item.message_id]);
  if (!message) return [];
  const before = await messagesInFull(
    call.db,
    await leadUpTo(call.db, message, item.kind === 'direct', LEAD_UP.messages),
  );
  const earlier = before
    .filter((one) => one.delivery !== 'failed' && !one.hidden_for.includes(call.by))
    .sort((a, b) => a.seq - b.seq);
  const [task] =
    item.task_id === null ? [] : await presentTasks(call.db, [await getTask(call.db, item.task_id)]);
  return [
    {
      item_id: String(item.id),
      kind: item.kind,
      channel_id: item.channel_id,
      message: presentMessage(message),
      thread: earlier.map(({ message_id, sender_id, sender_name, content }) => ({
        message_id,
        sender_id,
        sender_name,
        content: clip(content, LEAD_UP.length),
      })),
      task: task ?? null,
      step: item.step,
      approval: item.kind === 'decision' ? await getApproval(call, item.message_id) : null,
      attempts: item.attempts,
      lease_id: item.lease_id,
      lease_expires_at: iso(item.leased_until),
      set_aside: item.set_aside,
    },
  ];
}

/** Does not wait. */
export async function takeItems(call: Call, { limit, lease, peek }: Omit<ReadInbox, 'wait'>) {
  const found = await (peek
    ? store.peekItems(call.db, call.by, limit)
    : store.leaseItems(call.db, call.by, limit, {
        lease_id: newLeaseId(),
        leased_until: leaseEnd(call, lease),
      }));
  const items: InboxItemView[] = [];
  for (const item of found) items.push(...(await present(call, item)));
  return { items };
}

// These three are the inbox's own housekeeping: safe to repeat, open to a paused agent, and not audited.

export async function acknowledge(call: Call, ids: string[]) {
  await call.ledger.write((tx) => store.deleteItems(tx.db, call.by, ids));
  return SUCCESS;
}

/** An item whose lease ran out can be taken back, as long as nobody else has it. */
const heldUnder = (leaseId: string | undefined) => (item: InboxItem) =>
  leaseId === undefined || item.lease_id === leaseId || item.lease_id === null;

export const renew = (call: Call, { item_ids, lease, lease_id }: RenewItems) =>
  call.ledger.write(async (tx) => {
    const held = (await store.itemsAmong(tx.db, call.by, item_ids))
      .filter(heldUnder(lease_id))
      .filter((item) => !item.set_aside);
    const leased_until = leaseEnd(call, lease);
    for (const item of held)
      await store.updateItem(tx.db, item.id, { leased_until, lease_id: lease_id ?? item.lease_id });
    const lost = item_ids.filter((id) => !held.some((item) => item.id === Number(id)));
    return { ...SUCCESS, lease_expires_at: leased_until.toISOString(), lost };
  });

/** Gives items back. One that was set aside starts afresh. */
export const release = (call: Call, { item_ids, lease_id, delay, attempted }: ReleaseItems) =>
  call.ledger.write(async (tx) => {
    for (const item of (await store.itemsAmong(tx.db, call.by, item_ids)).filter(heldUnder(lease_id))) {
      const attempts = item.set_aside ? 0 : item.attempts - Number(!attempted && item.lease_id !== null);
      if (delay === 0) await returnItem(tx, { ...item, attempts });
      else
        await store.updateItem(tx.db, item.id, {
          attempts,
          set_aside: false,
          lease_id: null,
          leased_until: leaseEnd(call, delay),
        });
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
