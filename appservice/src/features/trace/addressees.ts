// Whom a message was meant for, and what is known of each.
import type { Call } from '../../actions/call.ts';
import { ANSWER_FAILED } from '../../domain/answers.ts';
import { type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import { Directory, namesIn } from '../../domain/mentions.ts';
import type { Channel, InboxItem, Instance, Member, Message } from '../../domain/model.ts';
import { isJoined } from '../../domain/permissions.ts';
import { trustIn } from '../../domain/trust.ts';
import { addresseesOf, mentionable } from '../../ledger/addressing.ts';
import { everyInstance } from '../../store/commands.ts';
import { getInstances } from '../../store/instances.ts';
import { getMember, namesOfMembers } from '../../store/members.ts';
import type { TraceRecord } from './schemas.ts';
import { failuresOn, itemsOf, possibleAnswers, recordsOf } from './store.ts';

export interface Addressee {
  instance: Instance;
  member: Member | null;
  /** What people call it in this room. */
  name: string;
  /** What its inbox holds for the message now. */
  item: InboxItem | undefined;
  /** The latest record. */
  record: TraceRecord | undefined;
  answer: Message | undefined;
  /** What it said when it last failed on the message. */
  failure: string | null;
}

export interface Traced {
  message: Message;
  channel: Channel;
}

/** A member who has left and come back counts from the return. */
export const wasMember = (member: Member | null, { created_at }: Message): boolean =>
  isJoined(member) && (member?.member_since ?? created_at) <= created_at;

/**
 * Our agents that a message names, but that were not in its room. Looking for them would slow every send, so it is
 * done here. Only those on trusted servers are told which agents there are outside a room.
 */
async function namedOutsiders({ db, names, config }: Call, message: Message): Promise<InstanceId[]> {
  const { sender_id, channel_id, content, metadata } = message;
  if (sender_id === SYSTEM && message.message_type !== 'text') return [];
  if (trustIn(names.serverOf(sender_id), names.server, config.federation) !== 'trusted') return [];
  const members = await namesOfMembers(db, channel_id);
  const present = new Set(members.map((one) => one.instance_id));
  const agents = (await everyInstance(db)).filter((one) => isVirtual(one.instance_id));
  const directory = new Directory(
    [...members, ...agents.filter((one) => !present.has(one.instance_id))].map((one) => ({
      ...mentionable(names, one),
      absent: !present.has(one.instance_id),
    })),
    names.matrixId(sender_id),
  );
  const named = new Set([
    ...(metadata.addressed_to ?? []).map((id) => names.canonical(id)),
    ...namesIn(content, directory).flatMap(({ who }) =>
      (who.length === 1 ? who : []).map((one) => one.instanceId),
    ),
  ]);
  const outsiders: InstanceId[] = [];
  for (const { instance_id: id } of agents
    .filter((one) => named.has(one.instance_id))
    .slice(0, LIMITS.mentions))
    if (!wasMember(await getMember(db, channel_id, id), message)) outsiders.push(id);
  return outsiders;
}

/** Items and records say for sure which agents a reply or a thread reached. Without any, the room's state must do. */
async function meantBy(call: Call, { message, channel }: Traced, known: InstanceId[]): Promise<InstanceId[]> {
  const turnsToOthers = message.sender_type === 'human' && message.mentions.length > 0;
  const implied = [...(await addresseesOf(call, channel, message)).keys()].filter(
    (id) => !turnsToOthers && (!isVirtual(id) || known.length === 0),
  );
  const outsiders = await namedOutsiders(call, message);
  const all = new Set([...message.mentions, ...(channel.dm_pair ?? []), ...known, ...implied, ...outsiders]);
  return [...all].filter((id) => id !== message.sender_id && id !== SYSTEM);
}

/** What merely follows a message in a direct conversation may be about anything. */
export const namesItsQuestion = ({ parent_message_id, sender_id, metadata }: Message): boolean =>
  parent_message_id !== null || (isVirtual(sender_id) && 'inbox_item_id' in metadata);

/**
 * The client names the item in its answer. Other programs and people only reply, or in a direct conversation just
 * write, which counts for an agent once it has taken the message.
 */
function answerAmong(
  written: Message[],
  id: InstanceId,
  turns: Pick<TraceRecord, 'item_id' | 'was_taken'>[],
) {
  const answers = written.filter(({ metadata, parent_message_id, stream, delivery }) => {
    if (metadata.event_type === ANSWER_FAILED || stream === 'abandoned' || delivery === 'failed')
      return false;
    // The client marks a note of progress so.
    if (metadata.silent === true) return false;
    if (!isVirtual(id)) return true;
    if (metadata.inbox_item_id === undefined || turns.length === 0)
      return parent_message_id !== null || turns.some((turn) => turn.was_taken);
    return turns.some((turn) => String(turn.item_id) === metadata.inbox_item_id);
  });
  return answers.findLast(namesItsQuestion) ?? answers[0];
}

export async function addresseesIn(call: Call, traced: Traced): Promise<Addressee[]> {
  const { db, by: reader, names } = call;
  const { message, channel } = traced;
  const { message_id, channel_id } = message;
  // An item becomes a record when it ends. Read in this order, one that ends meanwhile is in both and not in neither.
  const items = await itemsOf(db, message_id);
  const records = await recordsOf(db, message_id);
  const failures = await failuresOn(db, message_id);
  const known = [...items, ...records].map((one) => one.instance_id);
  const ids = await meantBy(call, traced, known);
  const instances = await getInstances(db, ids);

  const addressees: Addressee[] = [];
  for (const instance of ids.flatMap((id) => instances.filter((one) => one.instance_id === id))) {
    const { instance_id: id } = instance;
    const isIts = (one: { instance_id: InstanceId }) => one.instance_id === id;
    const member = await getMember(db, channel_id, id);
    const turns = [
      ...items.filter(isIts).map((item) => ({ item_id: item.id, was_taken: item.times_taken > 0 })),
      ...records.filter(isIts),
    ];
    const written = await possibleAnswers(db, reader, message, { by: id, direct: channel.dm_pair !== null });
    addressees.push({
      instance,
      member,
      name: names.shown(id, member?.nickname ?? instance.instance_name),
      item: items.findLast(isIts),
      record: records.findLast(isIts),
      answer: answerAmong(written, id, turns),
      failure: failures.find(isIts)?.reason ?? null,
    });
  }
  return addressees;
}
