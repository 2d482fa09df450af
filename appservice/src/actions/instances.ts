import { CommonsError } from '../domain/errors.ts';
import type { ProfileChanged } from '../domain/facts.ts';
import { BLACKBOARD, isVirtual, SYSTEM } from '../domain/ids.ts';
import { presentInstance } from '../domain/present.ts';
import { reportIn } from '../domain/reports.ts';
import type { ListAgents } from '../domain/schemas/administration.ts';
import type { ListInstances, ListStates, RegisterInstance } from '../domain/schemas/requests.ts';
import { apply } from '../ledger/apply.ts';
import { greet, joinDefaultChannels } from '../ledger/arrival.ts';
import * as departure from '../ledger/departure.ts';
import { operatorOf } from '../ledger/lookups.ts';
import { readableAmong } from '../store/history.ts';
import * as store from '../store/instances.ts';
import { listStates } from '../store/states.ts';
import { assertNoWebhook, findInstance } from './access.ts';
import { type Call, perform, performed, SUCCESS } from './call.ts';
import { mintToken, tokenFrom } from './tokens.ts';

/** An instance may post itself again, as a start-up script does. Only a new or removed one gets a token. */
export async function registerInstance(call: Call, request: RegisterInstance) {
  const { instance_id, instance_name: name, instance_type: instanceType } = request;
  if (call.by !== SYSTEM && call.by !== instance_id) {
    throw new CommonsError('forbidden', 'Only the admin token can register another instance.');
  }
  assertNoWebhook(instance_id);
  const { salt } = await perform(call, async (tx) => {
    const stored = await store.getInstance(tx.db, instance_id);
    if (stored?.removed_at && !(request.reopen && call.by === SYSTEM)) {
      throw new CommonsError(
        'conflict',
        `${instance_id} was removed, and its direct messages, its tasks and others' trust in it still belong to that id. ` +
          `For another agent, choose another id. To bring the same one back, run \`commons agent add ${instance_id} --reopen\`, or send "reopen": true.`,
      );
    }
    const known = stored?.removed_at ? null : stored;
    // Some votes are for people only, so nobody can declare themselves one.
    if (call.by !== SYSTEM && known?.instance_type !== instanceType) {
      throw new CommonsError('forbidden', 'instance_type: only the admin token can change it.');
    }
    const metadata = request.metadata ?? known?.metadata ?? {};
    const profile: ProfileChanged = {
      kind: 'profile_changed',
      channelId: BLACKBOARD,
      by: instance_id,
      name,
      instanceType,
      metadata,
    };
    if (known) await apply(tx, profile);
    else await greet(tx, await joinDefaultChannels(tx, profile, request.blackboard_role));
    return { instance_id, salt: known ? null : await mintToken(call, tx, instance_id) };
  });
  const matrix_id = call.names.matrixId(instance_id);
  return { ...SUCCESS, instance_id, matrix_id, ...(salt !== null && { token: tokenFrom(call, salt) }) };
}

export const getInstance = async (call: Call, id: string) =>
  presentInstance(await findInstance(call, id), call.names);

export const getMe = async (call: Call) => ({
  ...(await getInstance(call, call.by)),
  is_operator: !isVirtual(call.by) && call.by === (await operatorOf(call)),
});

export async function listInstances(call: Call, request: ListInstances) {
  const { items, pagination } = await store.listInstances(call.db, call.by, request);
  return { instances: items.map((instance) => presentInstance(instance, call.names)), pagination };
}

export async function statesOf(call: Call, id: string, request: ListStates) {
  const { items, pagination } = await listStates(
    call.db,
    (await findInstance(call, id)).instance_id,
    request,
  );
  const messages = await readableAmong(
    call.db,
    call.by,
    items.flatMap((one) => one.message_id ?? []),
  );
  const states = items.map(({ state, recorded_at, message_id }) => {
    const message = messages.find((one) => one.message_id === message_id);
    return {
      state,
      recorded_at: recorded_at.toISOString(),
      message_id: message?.message_id ?? null,
      channel_id: message?.channel_id ?? null,
      emotional_resonance: (message && reportIn(message).emotional_resonance) ?? null,
    };
  });
  return { states, pagination };
}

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
