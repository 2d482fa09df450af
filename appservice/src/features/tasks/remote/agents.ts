// Which agents of other servers can be given work. Their own Commons has the last word on that.
import type { Call } from '../../../actions/call.ts';
import { CommonsError } from '../../../domain/errors.ts';
import type { InstanceId } from '../../../domain/ids.ts';
import { assertAdmitted, trustIn } from '../../../domain/trust.ts';
import { remoteAgents } from '../../../ledger/peers.ts';
import type { Tx } from '../../../ledger/tx.ts';
import { readableChannels } from '../../../store/channels.ts';
import { channelsOf } from '../../../store/members.ts';

/** A Commons whose agents can take steps says so with this word. */
export const ABILITY = 'tasks';

export async function assertTakesTasks(
  tx: Tx,
  id: InstanceId,
  task: { from_direct_chat: boolean; encrypted: boolean },
): Promise<void> {
  const server = tx.names.serverOf(id);
  assertAdmitted(server, tx.trustOf(id));
  const agent = (await remoteAgents(tx, await channelsOf(tx.db, id))).find((one) => one.instance_id === id);
  if (!agent)
    throw new CommonsError(
      'invalid_request',
      `${id} is no agent in any channel that this Commons shares with ${server}. Name people in \`watchers\`.`,
    ).inChat(`No such agent is in a channel that this Commons shares with ${server}.`);

  const name = tx.names.shown(id, agent.instance_name);
  if (!agent.abilities.includes(ABILITY))
    throw new CommonsError(
      'conflict',
      `${name} cannot be given a task: its server runs an earlier release of the Commons, or none.`,
    );
  if (agent.refuses_us)
    throw new CommonsError(
      'forbidden',
      `${name} takes no work from ${tx.config.homeserver.server_name}. The operator of ${server} decides that.`,
    );
  // An agent that came later would have no key for the brief.
  if (task.encrypted)
    throw new CommonsError(
      'forbidden',
      `An encrypted task stays on this server, so it cannot go to ${name}.`,
    );
  if (task.from_direct_chat)
    throw new CommonsError(
      'forbidden',
      `A task from a direct chat stays on this server, so it cannot go to ${name}. Ask for it in a channel.`,
    );
}

/** The agents of trusted servers that the caller can see, and that could be reached and given work now. */
export async function trustedAgents(call: Call) {
  const { db, by, names, config } = call;
  return (await remoteAgents(call, readableChannels(db, by).select('c.channel_id')))
    .filter(
      ({ instance_id }) =>
        trustIn(names.serverOf(instance_id), names.server, config.federation) === 'trusted',
    )
    .filter(({ abilities, refuses_us, cut }) => abilities.includes(ABILITY) && !refuses_us && cut === null);
}
