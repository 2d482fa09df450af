// How the servers that share channels with this one are doing.
import type { Call } from '../../actions/call.ts';
import { serverOf, SYSTEM } from '../../domain/ids.ts';
import type { GaugeReading } from '../../feature.ts';
import { readableChannels } from '../../store/channels.ts';
import type { Db } from '../../store/database.ts';
import { healthOfServers, knownPeers, shares } from '../../store/peers.ts';
import type { PeerView } from './schemas.ts';

/** The admin token sees every such server. Anyone else sees those that they meet in a channel. */
export async function listPeers({ db, names, by }: Call): Promise<{ peers: PeerView[] }> {
  const readable = readableChannels(db, by).select('c.channel_id');
  const met = Map.groupBy(await shares(db, names.server, readable), ({ server }) => server);
  const commons = await knownPeers(db);
  const peers = (await healthOfServers(db))
    .filter(({ server }) => by === SYSTEM || met.has(server))
    .map(({ server, cut, since, checked_at }) => ({
      server,
      status: cut ?? ('reachable' as const),
      since: since.toISOString(),
      checked_at: checked_at.toISOString(),
      abilities: [
        ...new Set(commons.flatMap((one) => (serverOf(String(one.bot_id)) === server ? one.abilities : []))),
      ],
      channels: (met.get(server) ?? []).map(({ channel_id, name }) => ({ channel_id, name })),
    }));
  return { peers };
}

/** The channels other than links and direct conversations that other servers take part in. A private one keeps its name to itself. */
export async function sharedChannels(db: Db, ownServer: string) {
  const ours = (await shares(db, ownServer)).filter((one) => !one.linked_at && one.channel_type !== 'dm');
  return [...Map.groupBy(ours, ({ channel_id }) => channel_id)].map(([channel_id, some]) => ({
    channel_id,
    name: some.find(({ is_public }) => is_public)?.name ?? null,
    servers: some.map(({ server }) => server),
  }));
}

export async function gauges(db: Db): Promise<GaugeReading[]> {
  return [
    {
      name: 'commons_peer_up',
      help: 'Whether a server that shares a channel with this one answered when it was last asked.',
      values: (await healthOfServers(db)).map(({ server, cut }) => [{ server }, Number(cut === null)]),
    },
  ];
}
