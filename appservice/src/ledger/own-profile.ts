// What this Commons says of itself in a room that it shares.
import { type ChannelId, isWebhook } from '../domain/ids.ts';
import { capabilitiesOf, CORE_ABILITIES, type PeerProfile, sharedIdOf } from '../domain/peers.ts';
import { isOpenTo } from '../domain/senders.ts';
import { clip } from '../domain/storable.ts';
import { getInstances } from '../store/instances.ts';
import { profilesIn, shares } from '../store/peers.ts';
import type { Ledger } from './ledger.ts';
import { agentsIn } from './members.ts';
import { ownPausesIn } from './shared-pauses.ts';

/** An event holds 65,536 bytes, with its envelope. */
const MOST_BYTES = 56_000;

/** It has no pause's reason, since state is neither encrypted nor erased. The pause's announcement gives that. */
export async function ownProfileIn(ledger: Ledger, channelId: ChannelId): Promise<PeerProfile> {
  const { db, names, config, features } = ledger;
  const servers = (await shares(db, names.server, [channelId])).map(({ server }) => server);
  let bytesLeft = MOST_BYTES;
  const thatFit = <Item>(items: Item[]): Item[] =>
    items.filter((item) => (bytesLeft -= Buffer.byteLength(JSON.stringify(item)) + 1) > 0);

  const pauses = (await ownPausesIn(ledger, channelId)).map((pause) => ({
    id: sharedIdOf(pause),
    user_id: pause.instance_id === null ? null : names.matrixId(pause.instance_id),
    paused_by: names.matrixId(pause.paused_by),
  }));
  const resumed = (await profilesIn(db, [channelId])).flatMap(({ bot_id, resumed_here }) =>
    resumed_here.map((id) => ({ bot: names.matrixId(bot_id), id })),
  );
  const agents = (await getInstances(db, await agentsIn(db, channelId)))
    .filter(({ instance_id, instance_type }) => instance_type !== 'human' && !isWebhook(instance_id))
    .map((agent) => ({
      user_id: names.matrixId(agent.instance_id),
      capabilities: capabilitiesOf(agent)
        .slice(0, 20)
        .map((one) => clip(one, 100)),
      closed_to: servers.filter((server) => !isOpenTo(agent, server, names, config.federation)),
    }))
    // Synapse writes no event for state that is already so, which needs a fixed order.
    .sort((a, b) => a.user_id.localeCompare(b.user_id));
  return {
    abilities: [...CORE_ABILITIES, ...features.flatMap(({ abilities }) => abilities ?? [])],
    pauses: thatFit(pauses),
    resumed: thatFit(resumed),
    agents: thatFit(agents),
  };
}
