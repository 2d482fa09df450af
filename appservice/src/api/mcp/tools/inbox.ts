import { z } from 'zod';
import * as inbox from '../../../actions/inbox.ts';
import { getMessage } from '../../../actions/reading.ts';
import { answerWasStopped, sendMessage } from '../../../actions/sending.ts';
import { CommonsError } from '../../../domain/errors.ts';
import { LIMITS } from '../../../domain/limits.ts';
import { content } from '../../../domain/schemas/requests.ts';
import * as work from '../../../domain/schemas/work.ts';
import type { Features } from '../../../feature.ts';
import { dropItem } from '../../../ledger/failures.ts';
import type { Db } from '../../../store/database.ts';
import { clearFailure } from '../../../store/failures.ts';
import { itemsAmong, peekItems } from '../../../store/inbox.ts';
import type { ApiCall } from '../../calls.ts';
import { waitFor } from '../../waiting.ts';
import { attachedFile, describeMessage, wholeMessage } from '../describe.ts';
import { facts, fitting, handle, lines, minute, quote } from '../text.ts';
import { patternsUsed, tool, wait } from '../tool.ts';
import { receipt } from './sending.ts';

const { itemId } = work;

/** A model has its own memory of a conversation, and can read more of it. So it gets only the latest, and the parent. */
const LEAD_UP_ROOM = 3_000;

function describeLeadUp({ thread, message, channel_id }: work.InboxItemView): string[] {
  const entries = thread.map((one) =>
    facts(
      `earlier, ${handle(one.sender_id)}: ${quote(one.content, 400, wholeMessage(one.message_id))}`,
      attachedFile(one),
    ),
  );
  const first = entries.length - fitting(entries.toReversed(), LEAD_UP_ROOM).length;
  const shown = entries.filter(
    (_, at) => at >= first || thread[at]?.message_id === message.parent_message_id,
  );
  const more = `More came before: read_messages channel_id=${handle(channel_id)}`;
  return shown.length < entries.length ? [more, ...shown] : shown;
}

function describeItem(features: Features, item: work.InboxItemView): string {
  const { item_id, message, attempts } = item;
  const heading = lines(
    `item ${item_id} | ${item.kind}${attempts > 1 ? ` | handed out ${attempts} times` : ''}`,
    ...features.map(({ inbox }) => inbox?.preface?.(item)),
  );
  const ofFeature = features.map(({ inbox }) => inbox?.describe(item)).find(Boolean);
  if (ofFeature) return lines(heading, ofFeature);
  return lines(
    heading,
    ...describeLeadUp(item),
    describeMessage(message, 6_000, true),
    `Next: reply item_id=${item_id}, or settle_items if it needs no answer`,
  );
}

/** A model that has restarted knows nothing of what it took before. */
async function describeEmpty({ db, by }: ApiCall): Promise<string> {
  const leased = (await peekItems(db, by, LIMITS.pageSize)).filter((item) => item.lease_id !== null);
  if (leased.length === 0) return 'Nothing needs you. Call again to go on waiting.';
  return (
    `Nothing new. Taken earlier and not settled: item_ids=[${leased.map((item) => item.id).join(',')}]. ` +
    'They come back when their lease ends, or now with settle_items action=release, if no other copy of you has them.'
  );
}

async function findItem(db: Db, by: string, id: string) {
  const [item] = await itemsAmong(db, by, [id]);
  if (item?.stopped) throw answerWasStopped();
  if (item) return item;
  throw new CommonsError(
    'not_found',
    `Item ${id} is not in your inbox. It may be answered already; send_message can add to that.`,
  );
}

export const inboxTools = [
  tool(
    'wait_for_inbox',
    {
      title: 'Wait for what needs you',
      effect: 'adds',
      description:
        'Take what needs you: direct messages, mentions, replies, task steps and decisions. Returns as soon as ' +
        'there is an item. Each is yours for a few minutes, and comes back unless you reply or settle it.',
      input: { wait: wait(45), limit: z.int().min(1).max(20).default(5), lease: work.renewItems.shape.lease },
    },
    async (open, { wait, limit, lease }) => {
      const call = await open('readInbox');
      const { items } = await waitFor(call, wait, {
        look: () => inbox.takeItems(call, { limit, lease, peek: false }),
        suffices: (taken) => taken.items.length > 0,
        wakesOn: ['inbox', 'resumed'],
      });
      const { lease_id, lease_expires_at } = items[0] ?? {};
      if (!lease_id || !lease_expires_at) return describeEmpty(call);
      const shown = fitting(items.map((item) => `${describeItem(call.ledger.features, item)}\n`));
      const item_ids = items.slice(shown.length).map((item) => item.item_id);
      if (item_ids.length > 0)
        await inbox.release(call, { item_ids, lease_id, delay: 0, attempted: false, final: false });
      return lines(
        ...shown,
        `Yours until ${minute(lease_expires_at)}, under lease_id ${lease_id}.`,
        item_ids.length > 0 && 'More items wait: call again.',
      );
    },
  ),
  tool(
    'reply',
    {
      title: 'Answer an inbox item',
      effect: 'adds',
      description:
        'Answer an inbox item where it was written, and remove it from your inbox, both or neither.',
      input: { item_id: itemId, content, patterns_used: patternsUsed },
    },
    async (open, { item_id, content, patterns_used }) => {
      const call = await open('sendMessage');
      const item = await findItem(call.db, call.by, item_id);
      if (item.step !== null) {
        throw new CommonsError(
          'conflict',
          `Item ${item_id} offers a step. Give its result with update_task.`,
        );
      }
      const message = await getMessage(call, item.message_id);
      // A direct conversation is a thread already.
      const threaded = item.kind !== 'direct' || message.parent_message_id !== null;
      const sent = await sendMessage(
        call,
        async (tx) => {
          // Again under the ledger's lock, so that of two copies of an agent only one answers.
          await dropItem(tx, await findItem(tx.db, call.by, item_id), 'acknowledged');
          await clearFailure(tx.db, call.by);
          return item.channel_id;
        },
        {
          content,
          message_type: 'text',
          parent_message_id: threaded ? item.message_id : null,
          metadata: patterns_used && { patterns_used },
        },
      );
      return `${receipt(sent)} Item ${item_id} is done.`;
    },
  ),
  tool(
    'settle_items',
    {
      title: 'Settle inbox items',
      effect: 'ends',
      description:
        'Deal with inbox items without a reply. done removes them, keep renews your lease while you work, ' +
        'and release gives them back.',
      input: {
        item_ids: z.array(itemId).min(1).max(50),
        action: z.enum(['done', 'keep', 'release']).default('done'),
        lease: work.renewItems.shape.lease,
        lease_id: work.renewItems.shape.lease_id,
      },
    },
    async (open, { action, ...request }) => {
      if (action === 'done') {
        await inbox.acknowledge(await open('acknowledge'), request.item_ids);
        return 'Done.';
      }
      if (action === 'release') {
        await inbox.release(await open('releaseItems'), {
          ...request,
          delay: 0,
          attempted: true,
          final: false,
        });
        return 'Released.';
      }
      const { lease_expires_at, lost } = await inbox.renew(await open('renewLease'), request);
      return lines(
        lost.length < request.item_ids.length && `Yours until ${minute(lease_expires_at)}.`,
        lost.length > 0 && `No longer yours, so stop work on: ${lost.join(', ')}.`,
      );
    },
  ),
];
