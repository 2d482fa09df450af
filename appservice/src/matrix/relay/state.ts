// Operations that write a room's state. Each sends what stands when its turn comes.
import { z } from 'zod';
import { publicUrlOf } from '../../config/schema.ts';
import { BLACKBOARD, SYSTEM } from '../../domain/ids.ts';
import { invitingRole, isJoined, LEVEL } from '../../domain/permissions.ts';
import { MAX_RETENTION_HOURS } from '../../domain/retention.ts';
import { ownProfileIn } from '../../ledger/own-profile.ts';
import { getInstance } from '../../store/instances.ts';
import { getMember } from '../../store/members.ts';
import {
  encodeAcl,
  encodeAspect,
  encodeProfile,
  encodeSettings,
  encodeState,
  encodeWidget,
} from '../codec/encode-state.ts';
import { readOnly } from '../codec/power.ts';
import { KEY, type Outgoing } from '../codec/wire.ts';
import { keepNote } from '../notes.ts';
import { actorOf, mainUserOf, type RoomJob } from './job.ts';
import { changePower } from './membership.ts';

export const write = (
  { homeserver, room }: RoomJob,
  as: string,
  { type, content }: Outgoing,
  key = '',
): Promise<string> => homeserver.setState(as, room, type, key, content);

/** In a room that a person made, our own settings are only noted. */
async function writeSettings(job: RoomJob): Promise<void> {
  const { channel, ledger } = job;
  if (channel.room_is_ours)
    await write(job, mainUserOf(job), encodeSettings(channel, ledger.config, ledger.names));
  else await keepNote(job.homeserver, ledger.names, channel);
}

export async function describe(job: RoomJob<'describe'>): Promise<void> {
  const { channel, ledger, entry, room } = job;
  const { aspect } = entry.operation;
  if (aspect === 'settings') return writeSettings(job);
  if (aspect === 'retention') return writeRetention(job);
  // In an older room of ours only its maker has the power for this.
  if (aspect === 'encryption') {
    await write(job, mainUserOf(job), encodeAspect(channel, aspect, ledger.names));
    return;
  }
  const state =
    aspect === 'visibility' ? await job.rooms.joinRule(channel) : encodeAspect(channel, aspect, ledger.names);
  await write(job, actorOf(job), state);
  if (aspect !== 'visibility' || !channel.room_is_ours) return;
  // Whoever may join the blackboard may join the space.
  if (channel.channel_id === BLACKBOARD)
    await write({ ...job, room: await job.rooms.space() }, SYSTEM, state);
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
  if (operation.op === 'profile' && id !== SYSTEM) await job.users.showName(id);
  const instance = await getInstance(ledger.db, id);
  if (!instance || !isJoined(await getMember(ledger.db, channel.channel_id, id))) return;
  const { type, content } = (operation.op === 'profile' ? encodeProfile : encodeState)(instance);
  const forPeers = id === SYSTEM && { [KEY.commons]: await ownProfileIn(ledger, channel.channel_id) };
  await write(job, id, { type, content: { ...content, ...forPeers } }, ledger.names.matrixId(id));
}

/** The homeserver writes no event for state that is already so. The space follows with the blackboard. */
export async function writeAcl(job: RoomJob): Promise<void> {
  const { ledger, channel, rooms } = job;
  const acl = encodeAcl(ledger.config.federation, ledger.names);
  await write(job, mainUserOf(job), acl);
  if (channel.channel_id === BLACKBOARD) await write({ ...job, room: await rooms.space() }, SYSTEM, acl);
}

const widgetEvent = z.object({ content: z.object({ url: z.unknown().optional() }) });

/** Points a room's widget at our address. One that a moderator removed stays removed. */
export async function pointWidget({ homeserver, ledger, room }: RoomJob): Promise<void> {
  const { type, state_key, content } = encodeWidget(publicUrlOf(ledger.config), ledger.names);
  const present = widgetEvent.safeParse(await homeserver.getState(SYSTEM, room, type, state_key)).data
    ?.content;
  if (present && (present.url === undefined || present.url === content.url)) return;
  await homeserver.setState(SYSTEM, room, type, state_key, content);
}

/** Synapse goes on using a cached policy after an empty one, so a lifetime without end takes its place first. */
async function writeRetention(job: RoomJob): Promise<void> {
  const { channel, homeserver, ledger, room } = job;
  const steps = channel.retention_hours === null ? [MAX_RETENTION_HOURS, null] : [channel.retention_hours];
  for (const retention_hours of steps) {
    const { type, content } = encodeAspect({ ...channel, retention_hours }, 'retention', ledger.names);
    await homeserver.setState(actorOf(job), room, type, '', content);
  }
}
