// What becomes of an event whose key has not come.
import { literal } from '../../domain/markdown.ts';
import { isOutsider } from '../../domain/allowed-people.ts';
import { isVirtual, type MatrixId, type RoomId } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { tryEach } from '../../ledger/batches.ts';
import { sayAside } from '../../ledger/inbox.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { isCurrent } from '../../ledger/members.ts';
import type { Tx } from '../../ledger/tx.ts';
import { channelOfRoom } from '../../store/channels.ts';
import { knownAmong } from '../../store/events.ts';
import { getInstance } from '../../store/instances.ts';
import { allMembers } from '../../store/members.ts';
import {
  dueEvents,
  markTold,
  type ParkedEvent,
  parkEvent,
  putOff,
  unpark,
} from '../../store/parked-events.ts';
import type { RoomEvent } from '../codec/wire.ts';
import { readEvents } from '../reader.ts';
import type { Decryptor } from './decryptor.ts';
import type { Devices } from './devices.ts';
import { isEncrypted, keyNameOf } from './events.ts';

/** The sender is told when this many tries have failed, which takes about half a minute. */
const TRIES_BEFORE_NOTICE = 6;

/** Nobody owes us the key of what was said before our users came, so that is not waited for. */
export async function park(tx: Tx, { channel_id }: Channel, event: RoomEvent): Promise<void> {
  if (isOutsider(tx, tx.names.instanceId(event.sender))) return;
  const isAwaited = (await allMembers(tx.db, channel_id)).some(
    (member) =>
      isVirtual(member.instance_id) &&
      isCurrent(member) &&
      (member.member_since?.getTime() ?? 0) <= event.origin_server_ts,
  );
  await parkEvent(tx.db, event, keyNameOf(event).session_id, isAwaited);
}

interface Parts {
  ledger: Ledger;
  intake: { take(events: RoomEvent[]): Promise<unknown> };
  decryptor: Decryptor;
  devices: Devices;
}

/** Looks for the keys of the parked events whose turn it is. */
export async function retryParked(parts: Parts): Promise<void> {
  const rooms = Map.groupBy(await dueEvents(parts.ledger.db), (one) => one.room_id);
  await tryEach([...rooms], ([room, parked]) => retryIn(parts, room, parked));
}

async function retryIn(
  { ledger, intake, decryptor, devices }: Parts,
  room: RoomId,
  parked: ParkedEvent[],
): Promise<void> {
  const { db } = ledger;
  const ids = parked.map((one) => one.event_id);
  await putOff(db, room, ids);
  let events = await decryptor.open(readEvents(parked.map((one) => one.event)));
  if (events.some(isEncrypted)) {
    await devices.fetchKeys(room);
    events = await decryptor.recover(events);
  }
  const readable = events.filter((event) => !isEncrypted(event));
  await intake.take(readable);
  // One that was redacted meanwhile is known too.
  const done = new Set([...readable, ...(await knownAmong(db, room, ids))].map((event) => event.event_id));
  await unpark(db, room, [...done]);

  const overdue = parked.filter(
    ({ event_id, owes_notice, attempts }) =>
      owes_notice && attempts >= TRIES_BEFORE_NOTICE && !done.has(event_id),
  );
  for (const sender of new Set(overdue.map(({ event }) => event.sender)))
    await ledger.write((tx) => tellSender(tx, room, sender));
}

/** Only people are told. Two programs that cannot read each other would go on telling each other for ever. */
async function tellSender(tx: Tx, room: RoomId, sender: MatrixId): Promise<void> {
  const count = await markTold(tx.db, room, sender);
  const channel = await channelOfRoom(tx.db, room);
  const person = await getInstance(tx.db, tx.names.instanceId(sender));
  if (count === 0 || !channel?.steward_id || channel.archived_at) return;
  if (person?.instance_type !== 'human' || isVirtual(person.instance_id)) return;
  const [what, them] = count === 1 ? ['a message', 'it'] : [`${count} messages`, 'them'];
  await sayAside(
    tx,
    { channel_id: channel.channel_id, message_id: null },
    `${literal(person.instance_name)}, no agent could read ${what} of yours, because the key to decrypt ${them} has not arrived. ` +
      `Please send ${them} again. If this goes on, check that your app is not set to encrypt for verified users only.`,
  );
}
