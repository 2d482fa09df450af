import type { Logger } from 'pino';
import { type InstanceId, isVirtual, type RoomId, SYSTEM } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import type { Operation, OutboxEntry } from '../../domain/outbox.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { CatchUp } from '../catch-up.ts';
import type { Devices } from '../crypto/devices.ts';
import type { Homeserver } from '../homeserver.ts';
import type { Intake } from '../intake.ts';
import type { VirtualUsers } from '../users.ts';
import type { Rooms } from './rooms.ts';

/** What the relay sends operations with. */
export interface RelayParts {
  ledger: Ledger;
  homeserver: Homeserver;
  users: VirtualUsers;
  rooms: Rooms;
  devices: Devices;
  intake: Intake;
  catchUp: CatchUp;
  log: Logger;
}

/** An operation in a channel whose room exists. */
export interface RoomJob<Op extends Operation['op'] = Operation['op']> extends RelayParts {
  entry: OutboxEntry<Op>;
  channel: Channel;
  room: RoomId;
}

/** The virtual user through whom we read the room, and act in it when nobody in particular has asked. */
export const mainUserOf = ({ channel, entry }: RoomJob): InstanceId => channel.steward_id ?? entry.sender_id;

/** Whoever asked for it, so that Matrix shows their name and checks their power. Failing that, the room's main user. */
export function actorOf(job: RoomJob): InstanceId {
  const { sender_id: by } = job.entry;
  return isVirtual(by) && by !== SYSTEM ? by : mainUserOf(job);
}
