import type { Logger } from 'pino';
import { type InstanceId, isVirtual, type RoomId, SYSTEM } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import type { Errand, OutboxEntry } from '../../domain/outbox.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { CatchUp } from '../catch-up.ts';
import type { Homeserver } from '../homeserver.ts';
import type { Intake } from '../intake.ts';
import type { VirtualUsers } from '../users.ts';
import type { Rooms } from './rooms.ts';

/** What errands are done with. */
export interface Courier {
  ledger: Ledger;
  homeserver: Homeserver;
  users: VirtualUsers;
  rooms: Rooms;
  intake: Intake;
  catchUp: CatchUp;
  log: Logger;
}

/** An errand in a channel whose room exists. */
export interface Trip<Op extends Errand['op'] = Errand['op']> extends Courier {
  entry: OutboxEntry<Op>;
  channel: Channel;
  room: RoomId;
}

/** The virtual user who looks after the room. */
export const stewardOf = ({ channel, entry }: Trip): InstanceId => channel.steward_id ?? entry.sender_id;

/** Whoever asked for it, so that Matrix shows their name and checks their power. Failing that, the steward. */
export function actorOf(trip: Trip): InstanceId {
  const { sender_id: by } = trip.entry;
  return isVirtual(by) && by !== SYSTEM ? by : stewardOf(trip);
}
