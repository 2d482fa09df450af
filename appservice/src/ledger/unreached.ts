// Telling a sender whom their message does not reach, here or on another server.
import { serverAway } from '../domain/addressing-notices.ts';
import type { MessageUnheard } from '../domain/facts.ts';
import { type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import type { Sent } from '../domain/schemas/views.ts';
import { getInstances } from '../store/instances.ts';
import { currentMembersAmong } from '../store/members.ts';
import { getMessage } from '../store/messages.ts';
import { healthOfServers, profilesIn } from '../store/peers.ts';
import { sayAside } from './inbox.ts';
import type { Tx } from './tx.ts';

export type Unreached = NonNullable<Sent['unreached']>;

/** Those whom a message names in `addressed_to`, and who are not in its channel. */
export async function absentAddressees({ db, names }: Tx, message: Message): Promise<Unreached> {
  const { metadata, mentions, sender_id, channel_id } = message;
  const others = [...new Set(metadata.addressed_to?.map((id) => names.canonical(id)))].filter(
    (id) => id !== sender_id && id !== SYSTEM && !mentions.includes(id),
  );
  if (others.length === 0) return [];
  const members = new Set((await currentMembersAmong(db, channel_id, others)).map((one) => one.instance_id));
  return others
    .filter((id) => !members.has(id))
    .map((instance_id) => ({ instance_id, reason: 'not_a_member' }));
}

/**
 * What is known here of a message's addressees on other servers. A person is told of a server that is away. Of a
 * refusal they hear from the Commons that refuses.
 */
export async function unreachedElsewhere(
  tx: Tx,
  message: Message,
  addressees: InstanceId[],
): Promise<Unreached> {
  const { db, names } = tx;
  const remote = addressees.filter((id) => names.isForeign(id));
  if (remote.length === 0 || names.isForeign(message.sender_id)) return [];
  const cut = (await healthOfServers(db)).filter((one) => one.cut !== null).map(({ server }) => server);
  const closed = (await profilesIn(db, [message.channel_id]))
    .flatMap(({ profile }) => profile.agents)
    .filter(({ closed_to }) => closed_to.includes(names.server))
    .map(({ user_id }) => names.instanceId(user_id));
  const unreached = remote.flatMap((instance_id): Unreached => {
    if (closed.includes(instance_id)) return [{ instance_id, reason: 'not_listening' }];
    return cut.includes(names.serverOf(instance_id)) ? [{ instance_id, reason: 'server_away' }] : [];
  });

  const away = remote.filter((id) => cut.includes(names.serverOf(id)));
  if (away.length > 0 && message.sender_type === 'human' && !isVirtual(message.sender_id)) {
    const byServer = Map.groupBy(await getInstances(db, away), (one) => names.serverOf(one.instance_id));
    const notices = [...byServer].map(([server, some]) =>
      serverAway(
        server,
        some.map((one) => one.instance_name),
      ),
    );
    await sayAside(tx, message, notices.join('\n\n'));
  }
  return unreached;
}

/** Agents read no asides, so another Commons' refusal becomes a frame. A server speaks only of its own users. */
export async function tellOfUnheard(
  tx: Tx,
  { channelId, by, messageId, agents }: MessageUnheard,
): Promise<void> {
  const message = await getMessage(tx.db, messageId);
  if (message?.channel_id !== channelId || !isVirtual(message.sender_id)) return;
  const own = agents.filter((id) => tx.names.serverOf(id) === tx.names.serverOf(by));
  for (const { instance_id } of await currentMembersAmong(tx.db, channelId, own)) {
    const frame = { type: 'not_heard', channel_id: channelId, message_id: messageId, instance_id } as const;
    tx.tellInstance(channelId, message.sender_id, frame);
  }
}
