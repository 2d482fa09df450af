import { isVirtual } from '../../domain/ids.ts';
import { encodeAspect } from '../codec/encode-state.ts';
import { creatorsOf, type Deed, permits } from '../codec/power.ts';
import { parseEvent } from '../codec/wire.ts';
import { Impossible } from '../faults.ts';
import { stewardOf, type Trip } from './courier.ts';

const DEEDS = { invite: 'invite', join: 'invite', leave: 'kick', ban: 'ban' } as const;

function deedOf({ entry, channel, ledger }: Trip): Deed | null {
  const { errand, sender_id } = entry;
  if (errand.op === 'member')
    return errand.instanceId === sender_id ? null : { membership: DEEDS[errand.membership] };
  if (errand.op === 'role' || errand.op === 'archive') return { stateType: 'm.room.power_levels' };
  if (errand.op !== 'describe' || errand.aspect === 'settings') return null;
  return { stateType: encodeAspect(channel, errand.aspect, ledger.names).type };
}

/** The steward does a person's errands, so the homeserver checks the steward's power. This checks theirs. */
export async function assertMandate(trip: Trip): Promise<void> {
  const { homeserver, ledger, entry, room } = trip;
  const deed = isVirtual(entry.sender_id) ? null : deedOf(trip);
  if (!deed) return;
  const user = ledger.names.matrixId(entry.sender_id);
  const read = async (type: string) => parseEvent(await homeserver.getState(stewardOf(trip), room, type));
  if (permits((await read('m.room.power_levels'))?.content ?? {}, user, deed)) return;
  const create = await read('m.room.create');
  if (!create || !creatorsOf(create).includes(user))
    throw new Impossible(`the room's power levels do not let ${user} do that`);
}
