// Operations that write a room's state. Each sends what stands when its turn comes.
import { BLACKBOARD, SYSTEM } from '../../domain/ids.ts';
import type { Receipt } from '../../domain/outbox.ts';
import { invitingRole, isJoined, LEVEL } from '../../domain/permissions.ts';
import { eventOfMessage } from '../../store/events.ts';
import { getInstance } from '../../store/instances.ts';
import { getMember } from '../../store/members.ts';
import { isRepeatedLater } from '../../store/outbox.ts';
import { findPattern } from '../../store/patterns.ts';
import {
  encodeAcl,
  encodeAspect,
  encodePattern,
  encodeProfile,
  encodeState,
  encodeTallyState,
} from '../codec/encode-state.ts';
import { readOnly } from '../codec/power.ts';
import type { Outgoing } from '../codec/wire.ts';
import { keepNote } from '../notes.ts';
import { actorOf, mainUserOf, type RoomJob } from './job.ts';
import { changePower } from './membership.ts';
import { writeRetention } from './retention.ts';

const write = (
  { homeserver, room }: RoomJob,
  as: string,
  { type, content }: Outgoing,
  key = '',
): Promise<string> => homeserver.setState(as, room, type, key, content);

/** In a room that a person made, our own settings are only noted. */
async function writeSettings(job: RoomJob): Promise<void> {
  const { channel, ledger } = job;
  if (channel.room_is_ours)
    await write(job, mainUserOf(job), encodeAspect(channel, 'settings', ledger.names));
  else await keepNote(job.homeserver, ledger.names, channel);
}

export async function describe(job: RoomJob<'describe'>): Promise<void> {
  const { channel, ledger, entry, room } = job;
  const { aspect } = entry.operation;
  if (aspect === 'settings') return writeSettings(job);
  if (aspect === 'retention') return writeRetention(job);
  await write(job, actorOf(job), encodeAspect(channel, aspect, ledger.names));
  if (aspect !== 'visibility' || !channel.room_is_ours) return;
  await changePower(job, mainUserOf(job), (levels) => ({ ...levels, invite: LEVEL[invitingRole(channel)] }));
  await job.rooms.list(room, channel.is_public);
}

export async function archive(job: RoomJob): Promise<void> {
  // In a person's room an owner can raise the levels only as far as its own.
  const [as, needed] = job.channel.room_is_ours ? [mainUserOf(job), LEVEL.root] : [actorOf(job), LEVEL.owner];
  await changePower(job, as, (levels) => readOnly(levels, needed));
  await writeSettings(job);
}

export async function describeInstance(job: RoomJob<'profile' | 'state'>): Promise<void> {
  const { ledger, entry, channel } = job;
  const { sender_id: id, operation } = entry;
  if (operation.op === 'profile') await job.users.showName(id);
  const instance = await getInstance(ledger.db, id);
  if (!instance || !isJoined(await getMember(ledger.db, channel.channel_id, id))) return;
  await write(
    job,
    id,
    (operation.op === 'profile' ? encodeProfile : encodeState)(instance),
    ledger.names.matrixId(id),
  );
}

export async function publishPattern(job: RoomJob<'pattern'>): Promise<Receipt | null> {
  const { ledger, room, entry } = job;
  const pattern = await findPattern(ledger.db, { pattern_id: entry.operation.patternId });
  if (!pattern) return null;
  const card = (await eventOfMessage(ledger.db, room, pattern.message_id))?.event_id ?? null;
  return {
    roomId: room,
    eventId: await write(job, SYSTEM, encodePattern(pattern, card, ledger.names), pattern.pattern_id),
  };
}

/** Of several that wait together, only the last is written. Once promoted, a pattern has its own event. */
export async function sendTallyState(job: RoomJob<'standing'>): Promise<Receipt | null> {
  const { ledger, room, entry } = job;
  const pattern = await findPattern(ledger.db, { pattern_id: entry.operation.patternId });
  if (!pattern || pattern.promoted_at || (await isRepeatedLater(ledger.db, entry))) return null;
  const card = await eventOfMessage(ledger.db, room, pattern.message_id);
  if (!card || card.redacted) return null;
  const outcome = encodeTallyState(pattern, card.event_id, ledger.names);
  return { roomId: room, eventId: await write(job, SYSTEM, outcome, pattern.pattern_id) };
}

/** The homeserver writes no event for state that is already so. The space follows with the blackboard. */
export async function writeAcl(job: RoomJob): Promise<void> {
  const { ledger, channel, rooms } = job;
  const acl = encodeAcl(ledger.config.federation, ledger.names);
  await write(job, mainUserOf(job), acl);
  if (channel.channel_id === BLACKBOARD) await write({ ...job, room: await rooms.space() }, SYSTEM, acl);
}
