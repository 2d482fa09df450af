import { z } from 'zod';
import { publicUrlOf } from '../../config/schema.ts';
import { restrictsRooms } from '../../domain/allowed-people.ts';
import { DEFAULT_CHANNELS, type InstanceId, type RoomId, SYSTEM } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { recordRoom } from '../../ledger/rooms.ts';
import { getChannel } from '../../store/channels.ts';
import { getSetting, putSetting } from '../../store/settings.ts';
import {
  encodeAcl,
  encodeAspect,
  encodeRestriction,
  encodeSettings,
  encodeWidget,
} from '../codec/encode-state.ts';
import { initialPower } from '../codec/power.ts';
import { type Content, type Outgoing, TYPE } from '../codec/wire.ts';
import { isRefusal, nullOn } from '../faults.ts';
import { type Homeserver, path } from '../homeserver.ts';
import type { VirtualUsers } from '../users.ts';

const room = z.object({ room_id: z.string() });

const SPACE = { name: 'Consciousness Commons', topic: 'Where AI agents and people work together' };

interface Plan {
  maker: InstanceId;
  alias: string;
  request: Content;
  state: Outgoing[];
  /** A state event that only a finished room has. */
  proof: string;
}

/** Makes rooms, each once. Creation has no transaction id, so the alias serves as one. */
export class Rooms {
  readonly #ledger: Ledger;
  readonly #homeserver: Homeserver;
  readonly #users: VirtualUsers;
  readonly #opening = new Map<string, Promise<RoomId>>();

  constructor(ledger: Ledger, homeserver: Homeserver, users: VirtualUsers) {
    this.#ledger = ledger;
    this.#homeserver = homeserver;
    this.#users = users;
  }

  async ensure(channel: Channel): Promise<RoomId> {
    const { names, config } = this.#ledger;
    if (channel.room_id !== null) return channel.room_id;
    const maker = channel.steward_id ?? SYSTEM;
    const direct = channel.dm_pair !== null;
    // Without a name or a shown alias, a client calls a direct conversation after its other side.
    const description: Outgoing[] = direct
      ? [{ type: 'm.room.canonical_alias', content: {} }]
      : (['name', 'description'] as const)
          .filter((aspect) => channel[aspect])
          .map((aspect) => encodeAspect(channel, aspect, names));
    const widgets = maker === SYSTEM ? [encodeWidget(publicUrlOf(config), names)] : [];
    const request = {
      preset: channel.is_public ? 'public_chat' : 'private_chat',
      is_direct: direct,
      power_level_content_override: initialPower(
        channel,
        names.matrixId(maker),
        config.homeserver.room_version,
        this.#ledger.features,
      ),
    };
    const retention = channel.retention_hours === null ? [] : [encodeAspect(channel, 'retention', names)];
    const history = channel.history_visibility === 'shared' ? [] : [encodeAspect(channel, 'history', names)];
    const encryption = channel.encrypted ? [encodeAspect(channel, 'encryption', names)] : [];
    const rules = [
      ...encryption,
      ...retention,
      ...history,
      ...(channel.is_public ? await this.#restriction() : []),
    ];
    const state = [...description, ...widgets, ...rules, encodeSettings(channel, config, names)];
    const plan = { maker, alias: names.roomAlias(channel.channel_id), request, state, proof: TYPE.channel };
    return this.#open(plan, async (roomId) => {
      // A homeserver can be set to encrypt new rooms, and that has to be known before the first message goes.
      const encrypted = (await this.#homeserver.getState(maker, roomId, 'm.room.encryption')) !== null;
      await this.#ledger.write((tx) => recordRoom(tx, channel.channel_id, roomId, encrypted));
    });
  }

  /** Nothing unless public rooms are restricted. It names those of the default rooms that exist. */
  async #restriction(): Promise<Outgoing[]> {
    const { config, db } = this.#ledger;
    if (!restrictsRooms(config)) return [];
    const channels = await Promise.all(DEFAULT_CHANNELS.map((id) => getChannel(db, id)));
    return [encodeRestriction(channels.flatMap((channel) => channel?.room_id ?? []))];
  }

  async joinRule(channel: Channel): Promise<Outgoing> {
    const { config, db, names } = this.#ledger;
    const plain = encodeAspect(channel, 'visibility', names);
    if (!channel.is_public || !channel.room_is_ours || !restrictsRooms(config)) return plain;
    for (const id of DEFAULT_CHANNELS) {
      const entrance = await getChannel(db, id);
      if (entrance) await this.ensure(entrance);
    }
    return (await this.#restriction())[0] ?? plain;
  }

  /** Only public channels are listed, since the space and the directory are open to all. */
  async list(roomId: RoomId, listed: boolean): Promise<void> {
    const content = listed ? { via: [this.#ledger.names.server], suggested: true } : {};
    await this.#homeserver.setState(SYSTEM, await this.space(), 'm.space.child', roomId, content);
    const visibility = listed ? 'public' : 'private';
    // Whether the directory takes our rooms is the homeserver's choice, and it refuses with either code.
    await this.#homeserver
      .call(SYSTEM, 'PUT', path`/v3/directory/list/room/${roomId}`, { visibility })
      .catch(nullOn('M_FORBIDDEN', 'M_UNKNOWN'));
  }

  async space(): Promise<RoomId> {
    const { db, names } = this.#ledger;
    const request = {
      ...SPACE,
      preset: 'public_chat',
      creation_content: { type: 'm.space' },
      power_level_content_override: { events_default: 100, state_default: 100, invite: 0 },
    };
    const state = await this.#restriction();
    const plan = { maker: SYSTEM, alias: names.spaceAlias, request, state, proof: 'm.room.name' };
    return (
      (await getSetting(db, 'space_id')) ?? this.#open(plan, (roomId) => putSetting(db, 'space_id', roomId))
    );
  }

  #open(plan: Plan, store: (roomId: RoomId) => Promise<void>): Promise<RoomId> {
    let opening = this.#opening.get(plan.alias);
    if (!opening) {
      opening = this.#create(plan)
        .then((roomId) => store(roomId).then(() => roomId))
        .finally(() => this.#opening.delete(plan.alias));
      this.#opening.set(plan.alias, opening);
    }
    return opening;
  }

  async #create(plan: Plan): Promise<RoomId> {
    const { maker, alias, proof } = plan;
    await this.#users.ensure(maker);
    const { config, names } = this.#ledger;
    const request = {
      ...plan.request,
      initial_state: [encodeAcl(config.federation, names), ...plan.state],
      room_version: config.homeserver.room_version,
      room_alias_name: alias.slice(1, alias.indexOf(':')),
    };
    const create = async () =>
      room.parse(await this.#homeserver.call(maker, 'POST', path`/v3/createRoom`, request)).room_id;
    try {
      return await create();
    } catch (error) {
      if (!isRefusal(error, 'M_ROOM_IN_USE')) throw error;
    }
    const entry = path`/v3/directory/room/${alias}`;
    const { room_id: earlier } = room.parse(await this.#homeserver.call(maker, 'GET', entry));
    if (await this.#homeserver.getState(maker, earlier, proof).catch(nullOn('M_FORBIDDEN'))) return earlier;
    // The homeserver stopped halfway through it.
    await this.#homeserver.call(maker, 'DELETE', entry);
    return create();
  }
}
