// What follows when the config is not what it was at the last start.
import { type Config, publicUrlOf } from '../config/schema.ts';
import { isOutsider, NOT_ALLOWED, restrictsRooms } from '../domain/allowed-people.ts';
import { BLACKBOARD, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import { isJoined } from '../domain/permissions.ts';
import { channelsInOurRooms, channelsInRoomsOfBot, getChannel } from '../store/channels.ts';
import { isRemoved } from '../store/instances.ts';
import { allMembers, allPeople, channelsOf, getMember, guestsFrom } from '../store/members.ts';
import { getSetting, putSetting } from '../store/settings.ts';
import { revokeTokens } from './departure.ts';
import type { Ledger } from './ledger.ts';
import { operatorOf } from './lookups.ts';
import { admit, appointOperator, changeMember } from './members.ts';
import { botGoverns } from './outsiders.ts';
import { followSharedRooms } from './shared-pauses.ts';
import type { Tx } from './tx.ts';

/** Brings rooms, guests and tallies into line when the config's lists of servers have changed. It runs at every start. */
export async function followServerLists(tx: Tx): Promise<void> {
  const lists = JSON.stringify(tx.config.federation);
  const before = await getSetting(tx.db, 'server_lists');
  await putSetting(tx.db, 'server_lists', lists);
  await followSharedRooms(tx);
  if (before === null || before === lists) return;
  await followRestriction(tx);
  for (const server of tx.config.federation.denied_servers.filter((one) => one !== tx.names.server)) {
    for (const { channel_id: channelId, instance_id: instanceId } of await guestsFrom(tx.db, server)) {
      const reason = 'Their server is denied.';
      await changeMember(
        tx,
        { kind: 'member_changed', channelId, by: SYSTEM, instanceId, membership: 'leave', reason },
        null,
      );
    }
  }

  for (const channelId of await channelsInOurRooms(tx.db))
    await tx.enqueue({ channelId, by: SYSTEM }, { op: 'acl' });
  await tx.callHooks('trustChanged');
}

/** Gives a running service other lists. If that cannot be committed, it keeps those that it had. */
export async function changeServerLists(ledger: Ledger, lists: Config['federation']): Promise<void> {
  const { config } = ledger;
  const before = config.federation;
  try {
    await ledger.write((tx) => {
      config.federation = lists;
      return followServerLists(tx);
    });
  } catch (error) {
    config.federation = before;
    throw error;
  }
}

/** A room is made with its widget. When our address has changed, those that exist are brought up to date. */
export async function followAddress(tx: Tx): Promise<void> {
  const url = publicUrlOf(tx.config);
  if ((await getSetting(tx.db, 'widget_url')) === url) return;
  for (const channelId of await channelsInRoomsOfBot(tx.db))
    await tx.enqueue({ channelId, by: SYSTEM }, { op: 'widget' });
  await putSetting(tx.db, 'widget_url', url);
}

async function removeOutsider(tx: Tx, instanceId: InstanceId): Promise<void> {
  await revokeTokens(tx, instanceId);
  for (const channelId of await channelsOf(tx.db, instanceId)) {
    if (!botGoverns(await getChannel(tx.db, channelId))) continue;
    const removal = { channelId, by: SYSTEM, instanceId, membership: 'leave', reason: NOT_ALLOWED } as const;
    await changeMember(tx, { kind: 'member_changed', ...removal }, null);
  }
}

/** Public rooms are restricted to the members of the default rooms, so each person on the list is invited to the blackboard. */
async function followRestriction(tx: Tx): Promise<void> {
  const { allowed, operator } = tx.config.people;
  const listed = restrictsRooms(tx.config)
    ? [...allowed.map((id) => id.toLowerCase()), ...(operator === null ? [] : [operator])]
    : null;
  const before = JSON.parse((await getSetting(tx.db, 'invited_people')) ?? 'null') as string[] | null;
  if (listed === null && before === null) return;
  await putSetting(tx.db, 'invited_people', JSON.stringify(listed));
  for (const id of new Set(listed).difference(new Set(before))) {
    const isBanned = (await getMember(tx.db, BLACKBOARD, id))?.membership === 'ban';
    if (tx.names.isAccount(id) && !tx.names.isForeign(id) && !isBanned && !(await isRemoved(tx.db, id)))
      await admit(tx, { channelId: BLACKBOARD, by: SYSTEM }, id);
  }
  if (listed !== null && before !== null) return;
  for (const channelId of await channelsInOurRooms(tx.db)) {
    if ((await getChannel(tx.db, channelId))?.is_public)
      await tx.enqueue(
        { channelId, by: SYSTEM },
        { op: 'describe', aspect: 'visibility' },
        { stateKey: 'visibility' },
      );
  }
}

/** Brings tokens, rooms, tallies and the operator into line when the list has changed. It runs at every start. */
export async function followAllowedPeople(tx: Tx): Promise<void> {
  const { allowed, operator } = tx.config.people;
  await followRestriction(tx);
  const list = JSON.stringify({ allowed, operator });
  if ((await getSetting(tx.db, 'allowed_people')) === list) return;
  await putSetting(tx.db, 'allowed_people', list);
  for (const id of await allPeople(tx.db)) if (isOutsider(tx, id)) await removeOutsider(tx, id);
  await tx.callHooks('trustChanged');
  if (await operatorOf(tx)) return;
  const first = (await allMembers(tx.db, BLACKBOARD)).find(
    (one) => isJoined(one) && !isVirtual(one.instance_id) && !tx.names.isForeign(one.instance_id),
  );
  if (first) await appointOperator(tx, first.instance_id);
}
