// The commands that show the lists of servers, and that link and unlink rooms.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../../client/index.ts';
import { describePeer } from '../../features/links/words.ts';
import type { ShellOptions } from './connect.ts';
import { oneLine } from './terminal.ts';

export interface LinkOptions extends ShellOptions {
  channel?: string;
  via?: string;
  member?: string[];
}

/** How long the command waits for the history. The service goes on reading after it. */
const HISTORY_MS = 60_000;

const CUT = {
  refused: ' (cut: the two servers do not allow each other)',
  unreachable: ' (cut: that server does not answer)',
};

export async function showFederation(client: Client, { json }: ShellOptions): Promise<void> {
  const federation = await client.request('GET /api/federation');
  const { peers } = await client.request('GET /api/peers');
  const listed = (servers: string[]) => servers.join(', ') || 'none';
  const row = (label: string, text: string) => label.padEnd(13) + oneLine(text);
  const lines = [
    row('This server', federation.server_name),
    row('Allowed', listed(federation.allowed_servers)),
    row('Trusted', listed(federation.trusted_servers)),
    row('Denied', listed(federation.denied_servers)),
    ...federation.links.map(({ channel_id, name, link }) =>
      row('Linked', `${channel_id}: ${name}, on ${link?.server ?? ''}${link?.cut ? CUT[link.cut] : ''}`),
    ),
    ...federation.shared.map(({ channel_id, name, servers }) =>
      row('Shared', `${channel_id}: ${name ?? 'a private channel'}, with ${servers.join(', ')}`),
    ),
    ...peers.map((peer) => row('Peer', describePeer(peer))),
  ];
  console.log(json ? JSON.stringify({ ...federation, peers }) : lines.join('\n'));
}

export async function linkRoom(
  client: Client,
  room: string,
  { channel, via, member, json }: LinkOptions,
): Promise<void> {
  const linked = await client.request('POST /api/links', {
    room,
    via,
    channel_id: channel,
    initial_members: member,
  });
  if (!json) console.log(`Linked as the channel ${linked.channel_id}. Reading its history ...`);
  const isCaughtUp = async () =>
    (await client.request('GET /api/federation')).links.some(
      (one) => one.channel_id === linked.channel_id && one.link?.caught_up,
    );
  const deadline = Date.now() + HISTORY_MS;
  let caught_up;
  while (!(caught_up = await isCaughtUp()) && Date.now() < deadline) await sleep(250);
  const outcome = caught_up
    ? 'Done.'
    : "That is still going on; the channel's link.caught_up says when it has ended.";
  console.log(json ? JSON.stringify({ ...linked, caught_up }) : outcome);
}

export async function unlinkChannel(
  client: Client,
  channel_id: string,
  { json }: ShellOptions,
): Promise<void> {
  const answer = await client.request('DELETE /api/links/{channel_id}', { channel_id });
  console.log(json ? JSON.stringify(answer) : `Unlinked. ${channel_id} stays here, archived.`);
}
