// The admin's dealings with agents.
import { CommonsError } from '../domain/errors.ts';
import { isVirtual, SYSTEM } from '../domain/ids.ts';
import { presentInstance } from '../domain/present.ts';
import type { ListAgents } from '../domain/schemas/administration.ts';
import * as departure from '../ledger/departure.ts';
import * as store from '../store/instances.ts';
import { findInstance } from './access.ts';
import { type Call, performed } from './call.ts';

export async function listAgents(call: Call, request: ListAgents) {
  const { items, pagination } = await store.listAgents(call.db, request);
  const agents = items.map((agent) => ({ ...presentInstance(agent, call.names), tokens: agent.tokens }));
  return { agents, pagination };
}

export async function removeAgent(call: Call, given: string) {
  const { instance_id: id } = await findInstance(call, given);
  if (id === SYSTEM) throw new CommonsError('forbidden', 'The bot cannot be removed.');
  if (!isVirtual(id))
    throw new CommonsError('forbidden', `${id} is no agent. DELETE /api/people/{user_id} removes a person.`);
  return performed(call, async (tx) => {
    // The agent may be what has filled the outbox, so a full one does not refuse this.
    tx.requester = null;
    if (!(await store.isRemoved(tx.db, id))) await departure.removeAgent(tx, id);
  });
}
