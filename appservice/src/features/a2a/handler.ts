// A2A's operations, for one caller and one agent. The SDK's own handler keeps running tasks in one process's memory.
import {
  AgentCard,
  type ListTasksRequest,
  type SendMessageRequest,
  type StreamResponse,
  TaskState,
} from '@a2a-js/sdk';
import { PushNotificationNotSupportedError, UnsupportedOperationError } from '@a2a-js/sdk/errors';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import { z } from 'zod';
import type { ApiCall } from '../../api/calls.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { id as requiredId, time } from '../../domain/schemas/requests.ts';
import { cardOf, type ExposedAgent } from './exposure.ts';
import { awaitsCaller, eventsOf, hasEnded, lookAt, watch } from './following.ts';
import { optionalId, questionIn } from './requests.ts';
import { A2A_LIMITS, type State } from './schemas.ts';
import { listTasks } from './store.ts';
import { ask, cancel, getTask, partiesOf } from './tasks.ts';
import { STATES, viewOf, wholeTask } from './views.ts';

const historyLength = z.int().min(0).optional();
const aboutTask = z.object({ id: requiredId, historyLength });
const listing = z.object({
  contextId: optionalId,
  status: z.int().min(0, 'must be a state such as TASK_STATE_WORKING'),
  pageSize: z.int().min(1).max(A2A_LIMITS.pageSize).default(50),
  pageToken: optionalId,
  historyLength,
  statusTimestampAfter: time.optional(),
});

const noPush = () =>
  new PushNotificationNotSupportedError(
    'This agent sends no push notifications. Subscribe to the task instead.',
  );

function stateFor(status: TaskState): State | 'none' | undefined {
  if (status === TaskState.TASK_STATE_UNSPECIFIED) return undefined;
  return (Object.keys(STATES) as State[]).find((state) => STATES[state] === status) ?? 'none';
}

/** `explain` makes any error one that the caller may be shown. */
export function handlerFor(
  call: ApiCall,
  agent: ExposedAgent,
  explain: (error: unknown) => Error,
): A2ARequestHandler {
  const parties = partiesOf(call, agent);

  async function start({ message, configuration }: SendMessageRequest) {
    if (configuration?.taskPushNotificationConfig) throw noPush();
    const length = parse(historyLength, configuration?.historyLength, 'configuration', 'historyLength');
    return lookAt(call, parties, await ask(call, agent, questionIn(message)), length);
  }

  async function send(request: SendMessageRequest) {
    const look = await start(request);
    let view = await look();
    if (!request.configuration?.returnImmediately) for await (view of watch(call, look, awaitsCaller));
    return wholeTask(call, view);
  }

  async function get(request: object) {
    const { id, historyLength: length } = parse(aboutTask, request);
    return wholeTask(call, await lookAt(call, parties, id, length)());
  }

  async function list(request: ListTasksRequest) {
    const { contextId, pageSize, pageToken, statusTimestampAfter: after, ...rest } = parse(listing, request);
    const page = { page: 1, page_size: pageSize, cursor: pageToken || undefined };
    const filters = { contextId, after, state: stateFor(request.status) };
    const { items, pagination } = await listTasks(call.db, parties, filters, page);
    const tasks = [];
    for (const row of items) tasks.push((await viewOf(call, row, rest.historyLength ?? 0)).task);
    return { tasks, pageSize, nextPageToken: pagination.next_cursor ?? '', totalSize: pagination.total ?? 0 };
  }

  async function subscribe(request: object) {
    const { id } = parse(aboutTask, request);
    const { state } = await getTask(call.db, parties, id);
    if (['completed', 'failed', 'canceled'].includes(state))
      throw new UnsupportedOperationError(
        `That task is ${state}, so nothing more will happen. Get it instead.`,
      );
    return watch(call, lookAt(call, parties, id), hasEnded);
  }

  const explained = <Result>(work: Promise<Result>) =>
    work.catch((error: unknown) => Promise.reject(explain(error)));
  async function* stream(
    open: () => Promise<ReturnType<typeof watch>>,
  ): AsyncGenerator<StreamResponse, void> {
    try {
      yield* eventsOf(call, await open());
    } catch (error) {
      throw explain(error);
    }
  }
  const refusePush = () => Promise.reject(noPush());
  return {
    getAgentCard: () => Promise.resolve(AgentCard.fromJSON(cardOf(call.config, agent))),
    getAuthenticatedExtendedAgentCard: () =>
      Promise.reject(new UnsupportedOperationError('This agent has only its public card.')),
    sendMessage: (request) => explained(send(request)),
    sendMessageStream: (request) => stream(async () => watch(call, await start(request), awaitsCaller)),
    resubscribe: (request) => stream(() => subscribe(request)),
    getTask: (request) => explained(get(request)),
    listTasks: (request) => explained(list(request)),
    cancelTask: (request) =>
      explained(
        (async () => {
          await cancel(call, parties, parse(aboutTask, request).id);
          return get(request);
        })(),
      ),
    createTaskPushNotificationConfig: refusePush,
    getTaskPushNotificationConfig: refusePush,
    listTaskPushNotificationConfigs: refusePush,
    deleteTaskPushNotificationConfig: refusePush,
  };
}
