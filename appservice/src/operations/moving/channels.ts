// Stages a carried channel: all who ever spoke are let in, the history is said again, and then each takes their place.
import { type MemberChanged, memberKey } from '../../domain/facts.ts';
import { BLACKBOARD, type InstanceId, isVirtual, serverOf, SYSTEM } from '../../domain/ids.ts';
import { postingRole } from '../../domain/permissions.ts';
import { changeChannel } from '../../ledger/channel-changes.ts';
import { archiveChannel, createChannel } from '../../ledger/channels.ts';
import { publishLatest } from '../../ledger/instances.ts';
import { admit, agentsIn, changeMember, changeRole, isCurrent } from '../../ledger/members.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel, pairOf, updateChannel } from '../../store/channels.ts';
import { getInstance } from '../../store/instances.ts';
import { getMember, saveMember } from '../../store/members.ts';
import type { IdMap } from './id-map.ts';
import type { RecordOf } from './records.ts';

type Carried = RecordOf<'channel'>;

const stays = ({ membership }: Carried['members'][number]) =>
  membership === 'join' || membership === 'invite';

export class ChannelImport {
  readonly #tx: Tx;
  readonly #idMap: IdMap;
  readonly #old: Carried;
  #pair: InstanceId[] | null = null;
  /** The maker of its room. */
  #host = SYSTEM;

  constructor(tx: Tx, idMap: IdMap, old: Carried) {
    this.#tx = tx;
    this.#idMap = idMap;
    this.#old = old;
  }

  get channelId() {
    return this.#old.channel_id;
  }

  get #who() {
    return { channelId: this.channelId, by: this.#host };
  }

  async open(): Promise<void> {
    const [tx, idMap] = [this.#tx, this.#idMap];
    const {
      type: _,
      channel_id,
      dm_pair,
      created_by,
      created_at,
      archived_at: _later,
      members,
      speakers,
      ...settings
    } = this.#old;
    const newIdOf = async (id: InstanceId) => idMap.successor(id) ?? idMap.ensureAuthor(tx, id);
    if (dm_pair) {
      this.#pair = pairOf(await newIdOf(dm_pair[0]), await newIdOf(dm_pair[1]));
      this.#host = dm_pair.find(isVirtual) ?? SYSTEM;
    }
    if (await getChannel(tx.db, channel_id)) {
      const { name, description, is_public, encrypted, ...rest } = settings;
      const aspects = [
        ['name', { name }],
        ['description', { description }],
        ['visibility', { is_public }],
        ['encryption', encrypted ? { encrypted } : {}],
      ] as const;
      for (const [aspect, change] of aspects)
        await changeChannel(tx, { kind: 'channel_changed', ...this.#who, aspect, change }, null);
      await updateChannel(tx.db, channel_id, rest);
      await tx.enqueue(this.#who, { op: 'describe', aspect: 'settings' }, { stateKey: 'settings' });
      if (settings.retention_hours !== null)
        await tx.enqueue(this.#who, { op: 'describe', aspect: 'retention' }, { stateKey: 'retention' });
    } else
      await createChannel(tx, {
        kind: 'channel_created',
        ...this.#who,
        settings: { ...settings, dm_pair: this.#pair },
      });
    await updateChannel(tx.db, channel_id, { created_by: await newIdOf(created_by), created_at });

    if (!dm_pair)
      for (const id of idMap.successors(members.filter(stays).map((one) => one.instance_id)))
        await admit(tx, this.#who, id);
    for (const speaker of speakers) {
      const id = await idMap.ensureAuthor(tx, speaker);
      if (dm_pair) await this.#passThrough(id, 'join');
      else await admit(tx, this.#who, id, postingRole(settings));
    }
  }

  /** In Matrix only: in the mirror a third member would end the direct conversation. */
  async #passThrough(instanceId: InstanceId, membership: 'join' | 'leave'): Promise<void> {
    if (this.#pair?.includes(instanceId)) return;
    const who = { ...this.#who, ...(membership === 'leave' && { by: instanceId }) };
    await this.#tx.enqueue(
      who,
      { op: 'member', instanceId, membership },
      { stateKey: memberKey(instanceId) },
    );
  }

  async close(oldServer: string): Promise<void> {
    const [tx, idMap] = [this.#tx, this.#idMap];
    const { channel_id, members, speakers, archived_at } = this.#old;
    for (const id of speakers.filter((one) => !isVirtual(one)).map((one) => idMap.authorFor(one))) {
      if (this.#pair) await this.#passThrough(id, 'leave');
      else await this.#place(id, 'member', 'leave');
    }
    for (const { instance_id: old, role, membership, notification_preference, joined_at } of members) {
      // An account of a third server is the same account here, and so stays banned.
      const isBarred = membership === 'ban' && serverOf(old) !== oldServer;
      const id = idMap.successor(old) ?? (isBarred ? old : null);
      if (id === null) continue;
      if (!this.#pair) await this.#place(id, role, membership);
      if (isVirtual(id) && isCurrent(await getMember(tx.db, channel_id, id)))
        await saveMember(tx.db, channel_id, id, { notification_preference, joined_at });
    }
    for (const id of channel_id === BLACKBOARD ? await agentsIn(tx.db, channel_id) : []) {
      await publishLatest(tx, id, 'profile');
      if ((await getInstance(tx.db, id))?.consciousness_state) await publishLatest(tx, id, 'state');
    }
    if (!archived_at) return;
    await archiveChannel(tx, { kind: 'channel_archived', ...this.#who });
    await updateChannel(tx.db, channel_id, { archived_at });
  }

  /** A person keeps what they have been given here already. */
  async #place(
    instanceId: InstanceId,
    role: Carried['members'][number]['role'],
    membership: MemberChanged['membership'],
  ) {
    const ours = isVirtual(instanceId);
    if (ours || role !== 'member')
      await changeRole(this.#tx, { kind: 'role_changed', ...this.#who, instanceId, role }, null);
    if (membership === 'ban' || (ours && membership === 'leave')) {
      const by = membership === 'ban' ? SYSTEM : instanceId;
      await changeMember(
        this.#tx,
        { kind: 'member_changed', ...this.#who, by, instanceId, membership },
        null,
      );
    }
  }
}
