import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { beforeAll } from '@jest/globals';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import type { Agent } from '../../support/agent.ts';
import type { Answer, Api, Fields } from '../../support/api.ts';
import { Command } from '../../support/command.ts';
import { findPythonWithA2a } from '../../support/find-tools.ts';
import { type Commons, ok, startCommons } from '../../support/index.ts';

export const LOOP_LIMIT = 12;

export let commons: Commons;
let python: string;

beforeAll(async () => {
  const config = { announcements: { emergence: false, welcome: false }, agents: { loop_limit: LOOP_LIMIT } };
  [commons, python] = await Promise.all([startCommons({ config }), findPythonWithA2a()]);
});

export const runPython = (file: string, args: string[], env?: NodeJS.ProcessEnv) =>
  new Command([python, join(packageRoot, file), ...args], { env });

export async function exposed(id: string): Promise<Agent> {
  const agent = await commons.agent(id);
  await ok(commons.admin.put(`/api/instances/${id}/a2a`, { exposed: true }));
  return agent;
}

interface Said {
  parts: { text?: string }[];
}

export interface Task {
  id: string;
  contextId: string;
  status: { state: string; message?: Said };
  artifacts?: Said[];
}

interface Response<Result> {
  result: Result;
  error?: { code: number; message: string };
}

/** One JSON-RPC request of A2A 1.0. */
export const rpc = <Result = Task>(
  caller: Api,
  agent: { id: string },
  method: string,
  params: unknown,
): Promise<Answer<Response<Result>>> =>
  caller.post(`/a2a/${agent.id}`, { jsonrpc: '2.0', id: 1, method, params }, { 'a2a-version': '1.0' });

export const sending = (text: string, more: Fields = {}, returnImmediately = true) => ({
  message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], ...more },
  configuration: { returnImmediately },
});

export async function send(caller: Api, agent: { id: string }, ...message: Parameters<typeof sending>) {
  const { result, error } = await ok(rpc<{ task: Task }>(caller, agent, 'SendMessage', sending(...message)));
  if (error) throw new Error(error.message);
  return result.task;
}

export const taskNow = async (caller: Api, agent: { id: string }, { id }: Task) =>
  (await ok(rpc(caller, agent, 'GetTask', { id }))).result;

export const inState = (state: string, words?: unknown) => ({
  status: {
    state: `TASK_STATE_${state}`,
    ...(words !== undefined && { message: { parts: [{ text: words }] } }),
  },
});

export const answered = (text: string) => ({ ...inState('COMPLETED'), artifacts: [{ parts: [{ text }] }] });
