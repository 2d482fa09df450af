// What agents are doing. A reader learns only of work in the channels and tasks that they may read.
import { findInstance } from '../../actions/access.ts';
import type { Call } from '../../actions/call.ts';
import { type InstanceId, isVirtual } from '../../domain/ids.ts';
import { presentMessage } from '../../domain/present.ts';
import type { Page } from '../../domain/schemas/requests.ts';
import { pendingApprovalsShownTo } from '../approvals/store.ts';
import { stepsInHand } from '../tasks/store.ts';
import { type Activity, AGENT_LIMITS, type Work } from './schemas.ts';
import * as store from './store.ts';

const NO_TASK = { task_id: null, step: null };

export async function listActivity({ db, by }: Call): Promise<{ agents: Activity[] }> {
  const agents = new Map<InstanceId, Activity>();
  const activityOf = (instance_id: InstanceId): Activity => {
    const known = agents.get(instance_id) ?? { instance_id, work: [], queued: 0 };
    agents.set(instance_id, known);
    return known;
  };
  const add = (id: InstanceId, one: Work) => {
    const { work } = activityOf(id);
    if (work.length < AGENT_LIMITS.work) work.push(one);
  };

  for (const { requested_by, channel_id, approval_id } of await pendingApprovalsShownTo(db, by))
    add(requested_by, { kind: 'approval', channel_id, message_id: approval_id, asked_by: null, ...NO_TASK });
  for (const { agent, brief_id, question_id, requested_by, ...step } of await stepsInHand(db, by)) {
    const kind = question_id === null ? 'step' : 'question';
    add(agent, { kind, ...step, message_id: question_id ?? brief_id, asked_by: requested_by });
  }
  for (const { instance_id, ...answer } of await store.takenQuestions(db, by))
    add(instance_id, { kind: 'answer', ...answer, ...NO_TASK });
  // Most streams are the answer to a question that is listed already.
  for (const { instance_id, ...stream } of await store.openStreams(db, by)) {
    if (!activityOf(instance_id).work.some(({ channel_id }) => channel_id === stream.channel_id))
      add(instance_id, { kind: 'answer', ...stream, ...NO_TASK });
  }
  for (const { instance_id, count } of await store.queueLengths(db, by))
    activityOf(instance_id).queued = count;
  return { agents: [...agents.values()].filter(({ instance_id }) => isVirtual(instance_id)) };
}

export async function listMessagesOf(call: Call, id: string, page: Page) {
  const { instance_id } = await findInstance(call, id);
  const { items, pagination } = await store.messagesOf(call.db, call.by, instance_id, page);
  return { messages: items.map(presentMessage), pagination };
}
