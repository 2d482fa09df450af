import type { FailingAgent } from '../../../src/domain/schemas/work.ts';
import type { Usage } from '../../../src/features/usage/schemas.ts';
import { type Source, STALE } from '../../data/resource.ts';

/** No frame says that an agent has recovered or used tokens, so these two are read again often. */
const REREAD_MS = 5_000;

const byInstance = <Row extends { instance_id: string }>(rows: Row[]) =>
  new Map(rows.map((row) => [row.instance_id, row]));

export const failingAgents: Source<Map<string, FailingAgent>> = {
  key: 'failing agents',
  load: async (api) => byInstance((await api.get<{ agents: FailingAgent[] }>('failing-agents')).agents),
  follow: (all, frame) => (frame.type === 'answer_failed' ? STALE : all),
  rereadMs: REREAD_MS,
};

export const usageToday: Source<Map<string, Usage>> = {
  key: 'usage today',
  load: async (api) => byInstance((await api.get<{ usage: Usage[] }>('usage/agents')).usage),
  rereadMs: REREAD_MS,
};
