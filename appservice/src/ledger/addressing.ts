// Who is addressed by a message: by a name, a pill, a reply, a thread, or because nobody else is there.
import * as words from '../domain/addressing-notices.ts';
import { isCommand } from '../domain/commands.ts';
import type { InChannel, MessagePosted } from '../domain/facts.ts';
import { type ChannelId, type InstanceId, isVirtual, isWebhook, NOTICES, SYSTEM } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import {
  Directory,
  isAgent,
  mayOpenWithName,
  type Mentionable,
  namesIn,
  type Naming,
  openingName,
} from '../domain/mentions.ts';
import type { Channel, Instance, Member, Message, MessageText } from '../domain/model.ts';
import type { Names } from '../domain/names.ts';
import { isJoined } from '../domain/permissions.ts';
import { everyInstance } from '../store/commands.ts';
import type { Db } from '../store/database.ts';
import { earlierInThread, hasMessages } from '../store/history.ts';
import { getInstances } from '../store/instances.ts';
import { fewMembers, getMember, type NamedMember, namesOfMembers } from '../store/members.ts';
import { getMessage } from '../store/messages.ts';
import { type Addressees, sayAside } from './inbox.ts';
import { channelOf } from './lookups.ts';
import { peerNames, type Reading } from './peers.ts';
import type { Tx } from './tx.ts';

/** What the names and pills in a message come to. */
export interface Named {
  /** The members that it names. */
  mentions: InstanceId[];
  namesBot: boolean;
  /** The names that reach nobody, each with those whom it might have meant. */
  missed: words.MissedName[];
  /** It was typed in a thread, with no Reply. */
  inThread: boolean;
  /** A person has turned to those whom they name, and away from the author of the parent. */
  excludesParent: boolean;
}

export const NOBODY: Named = {
  mentions: [],
  namesBot: false,
  missed: [],
  inThread: false,
  excludesParent: false,
};

/** A message gets an explanation for this many names. */
const MOST_MISSED = 5;

export const mentionable = (
  names: Names,
  one: Pick<Instance, 'instance_id' | 'instance_name'> & Pick<Mentionable, 'nickname'>,
): Mentionable => ({
  instanceId: one.instance_id,
  matrixId: names.matrixId(one.instance_id),
  name: one.instance_name,
  nickname: one.nickname,
});

/** A room's members by the names that every Commons in it knows them by. The bots of other Commons are set apart. */
export async function mentionableMembers(reading: Reading, channelId: ChannelId, ids?: InstanceId[]) {
  const { db, names } = reading;
  const all = (await namesOfMembers(db, channelId, ids)).map((one) => mentionable(names, one));
  if (!all.some(({ instanceId }) => names.isForeign(instanceId))) return { members: all, bots: [] };
  const peers = await peerNames(reading);
  const { members = [], bots = [] } = Object.groupBy(
    all.map((one) =>
      names.isForeign(one.instanceId) ? { ...one, agentId: peers.agentIdOf(one.instanceId) } : one,
    ),
    ({ instanceId }) => (peers.isBot(instanceId) ? 'bots' : 'members'),
  );
  return { members, bots };
}

/** Other Commons know nothing of our agents outside a shared room, so their names must not take a member's mentions. */
function withoutRivals(outside: Mentionable[], members: readonly Mentionable[]): Mentionable[] {
  const directory = new Directory(members);
  const isShadowed = (name: string) => (directory.nameAt(name, 0)?.end ?? name.length) < name.length;
  return outside.filter(({ instanceId, name }) => !isShadowed(instanceId) && !isShadowed(name));
}

/** The agents outside a room, and the bot. */
async function othersThan({ db, names }: Tx, members: readonly Mentionable[]): Promise<Mentionable[]> {
  const present = new Set(members.map(({ instanceId }) => instanceId));
  const outside = (await everyInstance(db)).filter(
    ({ instance_id: id }) => isVirtual(id) && !present.has(id),
  );
  const others = [...outside, ...(await getInstances(db, [SYSTEM]))].map((one) => ({
    ...mentionable(names, one),
    absent: true,
  }));
  return members.some(({ agentId }) => agentId !== undefined) ? withoutRivals(others, members) : others;
}

/**
 * Null unless a person's message begins by addressing someone. It holds the name if that has no `@` and is no pill,
 * as in "Scout: hello", since nothing else would find such a name.
 */
function addressAtStart(
  content: string,
  directory: Directory,
  stated: InstanceId[],
): Naming<Mentionable>[] | null {
  if (/^\s*[@＠]/.test(content)) return [];
  const opening = openingName(content, directory);
  if (!opening) return null;
  if (stated.length > 0)
    return directory.allCalled(opening.typed).some((one) => stated.includes(one.instanceId)) ? [] : null;
  // With no `@`, one word of an agent's name is more often just a word, as in "Code: …".
  const isName = opening.who.every(
    (one) => (!one.absent || one.instanceId === SYSTEM) && !(opening.partial && isAgent(one)),
  );
  return opening.marked && isName ? [opening] : null;
}

type Said = MessageText & Partial<Pick<MessagePosted, 'messageType' | 'scanned' | 'automated' | 'inThread'>>;

/**
 * Reads whom a message names, outright or in its prose. The bot's announcements and a webhook's posts quote others, so
 * their prose names nobody.
 */
export async function readNames(tx: Tx, { channelId, by }: InChannel, said: Said): Promise<Named> {
  const { names } = tx;
  const { inThread = false } = said;
  // The names typed in a command are its arguments, and call on nobody. Its pills are kept, to say who is meant.
  const content = !isVirtual(by) && isCommand(said.content) ? '' : said.content;
  const stated = [...said.mentions, ...(said.metadata.addressed_to ?? []).map((id) => names.canonical(id))];
  const isTyped = !isVirtual(by) && !said.scanned && !said.automated;
  const scans =
    (by !== SYSTEM || said.messageType === 'text') &&
    !said.scanned &&
    !isWebhook(by) &&
    (/[@＠]/.test(content) || (isTyped && (stated.length > 0 || mayOpenWithName(content))));
  if (!scans && stated.length === 0) return { ...NOBODY, inThread };

  const inRoom = await mentionableMembers(tx, channelId, scans ? undefined : stated);
  // To a person, the bots in a room are one. Which of them answers depends on the command.
  const members = isTyped ? inRoom.members : [...inRoom.members, ...inRoom.bots];
  const read = (people: Mentionable[]) => {
    const directory = new Directory(people, names.matrixId(by));
    return { people, directory, found: scans ? namesIn(content, directory) : [] };
  };
  // Those outside the room matter to a person, who is told of them, and where a word may be part of one's name.
  const among = isTyped ? null : read(members);
  const { people, directory, found } =
    among && !among.found.some(({ partial }) => partial)
      ? among
      : read([...members, ...(await othersThan(tx, members))]);

  const opening = isTyped && scans ? addressAtStart(content, directory, stated) : null;
  const pills = people
    .filter((one) => stated.includes(one.instanceId))
    .sort((a, b) => stated.indexOf(a.instanceId) - stated.indexOf(b.instanceId));

  const meant = new Set(pills);
  const missed = new Map<string, words.MissedName>();
  let guesses = 0;
  const distinct = new Map([...(opening ?? []), ...found].map(({ typed, who }) => [typed, who]));
  for (const [typed, who] of distinct) {
    const [only, ...others] = who;
    if (only && others.length === 0) meant.add(only);
    else if (only && !who.some((one) => pills.includes(one)))
      missed.set(typed, { why: 'shared', typed, who });
    else if (!only && isTyped && ++guesses <= MOST_MISSED) {
      const near = directory.nearly(typed).filter((one) => isAgent(one) && !one.absent);
      if (near.length > 0) missed.set(typed, { why: 'misspelt', typed, who: near });
    }
  }
  const addressed = [...meant].filter(({ instanceId }) => instanceId !== by);
  const outside = addressed.filter(({ absent, instanceId }) => absent && instanceId !== SYSTEM);
  const namesAnyone = addressed.length + missed.size > 0;
  return {
    mentions: addressed.flatMap((one) => (one.absent ? [] : [one.instanceId])).slice(0, LIMITS.mentions),
    namesBot:
      addressed.some(({ instanceId }) => instanceId === SYSTEM) ||
      (isTyped && inRoom.bots.some(({ instanceId }) => stated.includes(instanceId))),
    missed: [
      ...missed.values(),
      ...outside.map((one) => ({ why: 'absent' as const, typed: one.name, who: [one] })),
    ].slice(0, MOST_MISSED),
    inThread,
    // A reply that only mentions someone in passing, as in "and tell @critic", is still to its parent's author.
    excludesParent: isTyped && namesAnyone && (inThread || opening !== null),
  };
}

export const mentionsOf = async (tx: Tx, who: InChannel, said: Said): Promise<InstanceId[]> =>
  (await readNames(tx, who, said)).mentions;

/** Whom a person goes on talking to, when they type in a thread and name nobody. */
async function partnersInThread(db: Db, message: Message, root: Message): Promise<InstanceId[]> {
  const me = message.sender_id;
  for (const earlier of [...(await earlierInThread(db, root, message.seq)), root]) {
    const { sender_id, sender_type, mentions } = earlier;
    if (sender_id === SYSTEM) continue;
    if (sender_id !== me && (sender_type !== 'human' || mentions.includes(me))) return [sender_id];
    const named = sender_id === me ? await getInstances(db, mentions) : [];
    const agents = named
      .filter((one) => isVirtual(one.instance_id) || one.instance_type !== 'human')
      .map((one) => one.instance_id);
    if (agents.length > 0) return agents;
  }
  return [root.sender_id];
}

/** A private room that a person has made, or that began as a direct conversation. */
const isPersonal = (channel: Channel): boolean =>
  !channel.room_is_ours && !channel.is_public && !channel.peer_owned && !channel.dm_pair;

/** The agent, if these are one person and one agent of ours. */
function loneAgent(members: readonly NamedMember[]): NamedMember | undefined {
  const hasPerson = members.some((one) => one.instance_type === 'human' && !isVirtual(one.instance_id));
  return members.length === 2 && hasPerson ? members.find((one) => isVirtual(one.instance_id)) : undefined;
}

const fewJoinedIn = (db: Db, { channel_id }: Channel) => fewMembers(db, channel_id, 'join');

/** Whether a person has only the bot to talk to. */
export const isChatWithBot = async (db: Db, channel: Channel): Promise<boolean> =>
  (isPersonal(channel) || channel.channel_id === NOTICES) &&
  isJoined(await getMember(db, channel.channel_id, SYSTEM)) &&
  (await fewMembers(db, channel.channel_id)).length === 1;

/**
 * The instances whose inboxes get a message, each with its strongest reason. Without `named`, these are all for whom
 * it may have been meant.
 */
export async function addresseesOf(
  { db }: Pick<Tx, 'db'>,
  channel: Channel,
  message: Message,
  named?: Named,
): Promise<Addressees> {
  const { sender_id, parent_message_id: parentId } = message;
  const all: Addressees = new Map();
  const parent = parentId === null || named?.excludesParent ? null : await getMessage(db, parentId);
  if (parent && !named?.inThread) all.set(parent.sender_id, 'reply');
  if (parent && (named?.inThread ?? !isVirtual(sender_id)))
    for (const id of await partnersInThread(db, message, parent)) all.set(id, 'reply');
  const alone = !isVirtual(sender_id) && isPersonal(channel) && loneAgent(await fewJoinedIn(db, channel));
  // What was written before the agent was invited was not said to it.
  if (
    alone &&
    !all.has(alone.instance_id) &&
    message.created_at >= (alone.member_since ?? message.created_at)
  )
    all.set(alone.instance_id, 'mention');
  for (const id of message.mentions) all.set(id, 'mention');
  for (const id of channel.dm_pair ?? []) all.set(id, 'direct');
  for (const id of [sender_id, SYSTEM, ...all.keys().filter(isWebhook)]) all.delete(id);
  return all;
}

/** The agent that answers whatever a person writes in a channel. */
export const partnerIn = async (db: Db, channel: Channel): Promise<InstanceId | undefined> =>
  channel.dm_pair?.find(isVirtual) ??
  (isPersonal(channel) ? loneAgent(await fewJoinedIn(db, channel))?.instance_id : undefined);

/** Says so when a third member's coming or going changes whether an agent answers every message. */
export async function tellOfCompany(tx: Tx, member: Member, wasJoined: boolean): Promise<void> {
  const { channel_id, instance_id } = member;
  if (wasJoined === isJoined(member) || instance_id === SYSTEM) return;
  const channel = await channelOf(tx, { channelId: channel_id });
  if (!isPersonal(channel)) return;
  const agent = loneAgent(
    (await fewJoinedIn(tx.db, channel)).filter((one) => one.instance_id !== instance_id),
  );
  if (!agent || channel.archived_at || !(await hasMessages(tx.db, channel_id))) return;
  const notice = wasJoined ? words.aloneAgain : words.noLongerAlone;
  await sayAside(tx, { channel_id, message_id: null }, notice(agent.instance_name));
}
