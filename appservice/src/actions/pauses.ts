import { type Announcement, naming, paused, resumed } from '../domain/announcements.ts';
import { CommonsError } from '../domain/errors.ts';
import { BLACKBOARD, BROADCAST, type ChannelId, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Pause, Scope } from '../domain/model.ts';
import { cannotPause, exceptions } from '../domain/peer-notices.ts';
import { assertOutranks, assertRole } from '../domain/permissions.ts';
import { iso } from '../domain/present.ts';
import type { ScopeRequest } from '../domain/schemas/work.ts';
import { channelOf, ensureInstance, operatorOf } from '../ledger/lookups.ts';
import { announce } from '../ledger/messages.ts';
import { hasBot } from '../ledger/operator.ts';
import { reachesPeers, unstoppedBy } from '../ledger/pause-reach.ts';
import { impose, lift } from '../ledger/pauses.ts';
import { noteResumed } from '../ledger/shared-pauses.ts';
import type { Tx } from '../ledger/tx.ts';
import { getChannel } from '../store/channels.ts';
import { getMember } from '../store/members.ts';
import { findPauses, visiblePauses } from '../store/pauses.ts';
import { accessTo, reachable } from './access.ts';
import { type Call, perform, SUCCESS } from './call.ts';

const isAgent = async (tx: Tx, id: InstanceId): Promise<boolean> =>
  id !== SYSTEM && (await ensureInstance(tx, id)).instance_type !== 'human';

/** Another server's agent can be paused only in a channel that it is in. */
async function assertPausable(tx: Tx, id: InstanceId, channelId: ChannelId | null): Promise<void> {
  const { names } = tx;
  if (!(await isAgent(tx, id)) || !(isVirtual(id) || names.isForeign(id)))
    throw new CommonsError('invalid_request', 'instance_id: only an agent of a Commons can be paused.');
  if (isVirtual(id) || (channelId !== null && (await getMember(tx.db, channelId, id)))) return;
  throw new CommonsError(
    'forbidden',
    `That agent belongs to ${names.serverOf(id)}, so it can be paused from here only in a channel that it is in.`,
  );
}

/**
 * A channel takes its moderator, one agent everywhere takes the blackboard's, and everything takes the operator. In
 * another server's room the operator needs no role to stop this server's agents.
 */
async function authorise({ by }: Call, tx: Tx, request: ScopeRequest, action: string): Promise<Scope> {
  const instance_id = request.instance_id ? await reachable(tx, request.instance_id) : null;
  const scope = { channel_id: request.channel_id ?? null, instance_id };
  const isOperator = by === SYSTEM || by === (await operatorOf(tx));
  if (instance_id !== null && scope.channel_id === null) await assertPausable(tx, instance_id, null);
  if (scope.channel_id === null && isOperator) return scope;
  if (scope.channel_id === null && instance_id === null) {
    throw new CommonsError('forbidden', `Only the operator can ${action} all agents everywhere.`);
  }
  const access = await accessTo(tx.db, by, scope.channel_id ?? BLACKBOARD);
  if (instance_id !== null) await assertPausable(tx, instance_id, scope.channel_id);
  if (isOperator && access.channel.foreign_maker !== null && (instance_id === null || isVirtual(instance_id)))
    return scope;
  assertRole(access, 'moderator', `${action} agents`);
  // A person who moderates may stop any agent, the channel's owner included.
  if (instance_id !== null && (await isAgent(tx, by))) {
    assertOutranks(
      access,
      await getMember(tx.db, access.channel.channel_id, instance_id),
      `${action} another agent`,
    );
  }
  return scope;
}

async function announceChange(
  call: Call,
  tx: Tx,
  scope: Scope,
  wording: (name: string | null, by: string) => Announcement,
  answeredIn: ChannelId | undefined,
): Promise<void> {
  const nameOf = async (id: InstanceId) => (await ensureInstance(tx, id)).instance_name;
  const news = wording(
    scope.instance_id && (await nameOf(scope.instance_id)),
    call.by === SYSTEM ? 'The admin' : await nameOf(call.by),
  );
  const channelId = scope.channel_id ?? BROADCAST;
  // A full outbox is just when agents need stopping, so it cannot refuse this.
  tx.requester = null;
  if (channelId !== answeredIn && (await hasBot(tx, channelId)))
    await announce(tx, channelId, naming([call.by, scope.instance_id], news));
}

const isEncrypted = async ({ db }: Tx, id?: ChannelId | null): Promise<boolean> =>
  Boolean(id && (await getChannel(db, id))?.encrypted);

const idsOf = (scope: Scope) => ({
  ...(scope.channel_id !== null && { channel_id: scope.channel_id }),
  ...(scope.instance_id !== null && { instance_id: scope.instance_id }),
});

/** `answeredIn` is the room of a chat command. Its answer says the same, so nothing is announced there. */
export const pause = (call: Call, request: ScopeRequest, reason: string | null, answeredIn?: ChannelId) =>
  perform(call, async (tx) => {
    const scope = await authorise(call, tx, request, 'pause');
    const unstopped = await unstoppedBy(tx, scope, call.by);
    const never = scope.instance_id === null ? undefined : unstopped.find((one) => one.reason !== 'away');
    if (never) throw new CommonsError('conflict', cannotPause(never, tx.names));
    if (
      (await findPauses(tx.db, { ...scope, paused_by: call.by, ends_at: null, peer_id: null })).length === 0
    ) {
      // A pause is stored and shown as plain text, so a reason that is given in an encrypted channel is said only there.
      const isSecret = (await isEncrypted(tx, scope.channel_id)) || (await isEncrypted(tx, answeredIn));
      const imposed = {
        ...scope,
        paused_by: call.by,
        reason: isSecret ? null : reason,
        created_at: tx.now,
        ends_at: null,
      };
      await impose(tx, imposed);
      const wording = (name: string | null, by: string) => {
        const news = paused(answeredIn === undefined ? { ...imposed, reason } : imposed, name, by);
        return { ...news, content: news.content + exceptions(unstopped, tx.names) };
      };
      await announceChange(call, tx, scope, wording, answeredIn);
    }
    const not_stopped = unstopped.map(({ agent, reason }) => ({ instance_id: agent.instance_id, reason }));
    return { ...SUCCESS, ...idsOf(scope), ...(not_stopped.length > 0 && { not_stopped }) };
  });

/** Another Commons' pause ends here only if this one has a say in that room. */
async function thatCanEndHere(tx: Tx, pauses: Pause[]): Promise<Pause[]> {
  const { channel_id: channelId = null, peer_id = null } = pauses.find((one) => one.peer_id !== null) ?? {};
  if (channelId === null || peer_id === null) return pauses;
  if (await reachesPeers(tx, await channelOf(tx, { channelId }))) return pauses;
  const own = pauses.filter((one) => one.peer_id === null);
  if (own.length > 0) return own;
  throw new CommonsError(
    'forbidden',
    `That pause was made on ${tx.names.serverOf(peer_id)}. Only a moderator of the room can end it, with "!commons resume".`,
  );
}

/** Ends the pause of that scope, and the loop guard's holds within it. An agent can end only its own pauses. */
export const resume = (call: Call, request: ScopeRequest, answeredIn?: ChannelId) =>
  perform(call, async (tx) => {
    const scope = await authorise(call, tx, request, 'resume');
    const found = (await findPauses(tx.db, idsOf(scope))).filter(
      (one) =>
        one.ends_at !== null ||
        (one.channel_id === scope.channel_id && one.instance_id === scope.instance_id),
    );
    const ending = await thatCanEndHere(tx, found);
    if (ending.some((one) => one.paused_by !== call.by) && (await isAgent(tx, call.by))) {
      throw new CommonsError('forbidden', 'An agent can end only a pause of its own making. Ask a person.');
    }
    for (const one of ending) {
      await noteResumed(tx, one);
      await lift(tx, one);
    }
    if (ending.length > 0)
      await announceChange(call, tx, scope, (name, by) => resumed(scope, name, by), answeredIn);
    return { ...SUCCESS, ...idsOf(scope), resumed: ending.length > 0 };
  });

export async function listPauses(call: Call) {
  const pauses = (await visiblePauses(call.db, call.by)).map(
    ({ id, peer_id, id_at_peer, created_at, ends_at, ...rest }) => ({
      ...rest,
      created_at: created_at.toISOString(),
      ends_at: iso(ends_at),
    }),
  );
  return { pauses };
}
