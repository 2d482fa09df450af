// Asking people before a tool is used. The turn waits for the decision.
import { hasCode } from '../../client/errors.ts';
import type { Answer, InboxItem } from '../../client/index.ts';
import type { Context } from './context.ts';

const OPENING = 'I need permission for this: ';
/** Longer details go in a file, since nobody should approve what they cannot read. */
const LONGEST_DETAILS = 8_000;
const MOST_APPROVERS = 20;

type Member = Answer<'GET /api/channels/{channel_id}/members'>['members'][number];

export type Decision = 'approved' | 'refused' | 'expired' | 'nobody to ask';

/** The decision also comes to the inbox, where it needs no second answer. */
export const isOwnRequest = ({ approval }: InboxItem): boolean =>
  approval?.content.startsWith(OPENING) === true;

function asCode(text: string, shortest: string): string {
  const longest = [...text.matchAll(/`+/g)].reduce((most, [run]) => Math.max(most, run.length), 0);
  const fence = '`'.repeat(longest + 1).padEnd(shortest.length, '`');
  const gap = shortest.length > 1 ? '\n' : longest > 0 ? ' ' : '';
  return fence + gap + text + gap + fence;
}

async function peopleIn({ client, item, work }: Context): Promise<Member[]> {
  const people: Member[] = [];
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Answer<'GET /api/channels/{channel_id}/members'> = await client.request(
      'GET /api/channels/{channel_id}/members',
      { channel_id: item.channel_id, cursor },
      { signal: work.signal },
    );
    people.push(...page.members.filter((one) => one.instance_type === 'human' && one.role !== 'observer'));
    cursor = page.pagination.next_cursor;
  }
  return people;
}

/**
 * The people whom the config names, or else the person who asked. An agent cannot approve, so when one asked it is
 * the channel's moderators, or else its other people. These must be among those whom the agent hears.
 */
async function whoDecides(context: Context): Promise<{ approvers: string[]; isHere: boolean }> {
  const { item, me, plan } = context;
  const people = await peopleIn(context);
  const idsOf = (some: Member[]) => some.map(({ instance_id }) => instance_id).slice(0, MOST_APPROVERS);

  const named = plan.settings.approvers;
  if (named) {
    const here = idsOf(people.filter(({ instance_id }) => named.includes(instance_id)));
    return here.length > 0
      ? { approvers: here, isHere: true }
      : { approvers: named.slice(0, 1), isHere: false };
  }
  const { sender_id, metadata } = item.message;
  // A person's schedule is posted for them by the bot, or in a direct chat by this agent.
  const author = ['system', me.instance_id].includes(sender_id) ? metadata.scheduled_by : sender_id;
  const asker = item.task?.requested_by ?? item.approval?.decided_by ?? author;
  const heard = people.filter(({ instance_id }) => context.hears(instance_id));
  const choices = [
    heard.filter(({ instance_id }) => instance_id === asker),
    heard.filter(({ role }) => role !== 'member'),
    heard,
  ];
  return { approvers: idsOf(choices.find((some) => some.length > 0) ?? []), isHere: true };
}

async function ask(context: Context, action: string, details: string): Promise<Decision> {
  const { client, item, plan, work } = context;
  const options = { signal: work.signal, patienceMs: Infinity };
  const { approvers, isHere } = await whoDecides(context);
  const [first] = approvers;
  if (first === undefined) return 'nobody to ask';
  const inThread =
    isHere && item.kind !== 'task' && (item.kind !== 'direct' || item.message.parent_message_id !== null);
  const parent_message_id = inThread ? item.message.message_id : null;
  const isLong = details.length > LONGEST_DETAILS;
  const shown = isLong ? 'The details are in the file that follows.' : details && asCode(details, '```');
  const content = `${OPENING}${asCode(action, '`')}\n\n${shown}`.trim();

  async function post(): Promise<string> {
    const { approval_id, channel_id } = await client.request(
      'POST /api/approvals',
      {
        content,
        approvers,
        parent_message_id,
        channel_id: isHere ? item.channel_id : undefined,
        expires_in: plan.settings.approval_seconds,
      },
      options,
    );
    const file = { name: 'details.txt', type: 'text/plain', data: details, parent_message_id };
    if (isLong) await client.sendFile(channel_id, file, options);
    if (!isHere) await work.progress(`I have asked ${String(first)} for permission, and am waiting.`);
    return approval_id;
  }
  /** A runner that was killed may have left this very question open. */
  async function findOpen(): Promise<string | undefined> {
    if (!item.taken_before || isLong || !isHere) return undefined;
    const { approvals } = await client.request('GET /api/approvals', { status: 'pending' }, options);
    return approvals.find((one) => one.channel_id === item.channel_id && one.content === content)
      ?.approval_id;
  }

  const approval_id = (await findOpen()) ?? (await post());
  try {
    for (;;) {
      const { status } = await client.request(
        'GET /api/approvals/{approval_id}',
        { approval_id, wait: 25 },
        options,
      );
      if (status !== 'pending') return status === 'withdrawn' ? 'refused' : status;
    }
  } catch (error) {
    if (hasCode(error, 'not_found')) return 'refused';
    // The turn was stopped, and an approval would now have no effect.
    await client
      .request('DELETE /api/messages/{message_id}', { message_id: approval_id }, { patienceMs: 0 })
      .catch(() => undefined);
    throw error;
  }
}

/** Gives a turn its way of asking. What was not approved is not asked again in that turn. */
export function approvalsFor(context: Context): (action: string, details: string) => Promise<Decision> {
  const denied = new Map<string, Decision>();
  return async (action, details) => {
    const key = JSON.stringify([action, details]);
    const decision =
      denied.get(key) ?? (await ask(context, action.replace(/\s+/g, ' ').slice(0, 500), details));
    if (decision !== 'approved') denied.set(key, decision);
    return decision;
  };
}

/** For the model, and for the asker where no model says it. */
export const WHY_NOT: Record<Exclude<Decision, 'approved'>, string> = {
  refused: 'permission was refused',
  expired: 'nobody gave permission in time',
  'nobody to ask': "it needs a person's permission, and there is no person here to ask",
};
