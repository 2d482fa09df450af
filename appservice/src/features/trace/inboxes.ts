// How far a message has come with one addressee, and which rule stands in its way.
import type { Call } from '../../actions/call.ts';
import { counted } from '../../domain/counted.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { InboxItem, Message, Pause } from '../../domain/model.ts';
import { isJoined, mayPost } from '../../domain/permissions.ts';
import { lacksModel } from '../../ledger/inbox.ts';
import { pausesOn } from '../../store/pauses.ts';
import { type Addressee, namesItsQuestion, type Traced, wasMember } from './addressees.ts';
import type { Finding, TraceRecord } from './schemas.ts';

const heldBack = (rule: Finding['rule'], text: string): Finding => ({ state: 'held_back', rule, text });

const withReason = (text: string, { failure }: Addressee): string =>
  failure === null ? text : `${text} It said: ${failure}`;

const notMember = (name: string): Finding =>
  heldBack('not_member', `${name} was not a member of the room, so it did not get the message.`);

function answered({ name, item }: Addressee, answer: Message): Finding {
  const { message_id: answer_id, created_at: at, stream } = answer;
  if (stream === 'open') return { state: 'taken', text: `${name} is writing an answer.`, answer_id, at };
  const did = namesItsQuestion(answer) ? `${name} has answered.` : `${name} has written here since.`;
  const text = item ? `${did} The message is still in its inbox.` : did;
  return { state: 'answered', text, answer_id, at };
}

/** An agent's settings are its own. Those who may not know them learn no more than its room is told. */
const maySeeSettings = ({ by, db }: Call, { sender_id }: Message, { instance }: Addressee): boolean =>
  db.audience === null && [SYSTEM, sender_id, instance.instance_id].includes(by);

function ofRecord(call: Call, { message }: Traced, who: Addressee, record: TraceRecord): Finding {
  const { name } = who;
  const missed = (rule: Finding['rule'], why: string) => heldBack(rule, `${name} did not get it: ${why}.`);
  switch (record.outcome) {
    case 'not_member':
      return notMember(name);
    case 'senders':
    case 'muted':
      if (!maySeeSettings(call, message, who))
        return missed('not_listening', 'it did not take messages from this sender here');
      return record.outcome === 'muted'
        ? missed('muted', 'it had turned its notifications off in this channel')
        : missed('senders', 'the sender was not on its list of senders');
    case 'trust':
      return missed(
        'trust',
        `${call.names.server} did not trust ${call.names.serverOf(message.sender_id)} to reach its agents`,
      );
    case 'ambiguous_name':
      return heldBack(
        'ambiguous_name',
        `${name} was not told: the name in the message fitted several members.`,
      );
    case 'misspelt_name':
      return heldBack(
        'misspelt_name',
        `${name} was not told: a name in the message was close, but not the same.`,
      );
    case 'command':
      return missed('command', 'the message was for the bot');
    case 'handled':
      return missed(
        'handled',
        'the Commons itself took it, as an answer or an order to an approval or a task',
      );
    case 'acknowledged':
      return {
        state: 'finished',
        text: record.was_taken
          ? `${name} took it and finished with it, without an answer here.`
          : `It was cleared from the inbox of ${name} without being taken.`,
      };
    case 'stopped':
      return { state: 'finished', rule: 'stopped', text: `${name} was stopped before it had answered.` };
    case 'gave_up':
      return { state: 'failed', rule: 'gave_up', text: withReason(`${name} took it and gave up.`, who) };
    case 'removed':
      return {
        state: 'finished',
        rule: 'removed',
        text: `${name} was removed before it had finished with it.`,
      };
  }
}

function ofPause(name: string, { ends_at, channel_id, instance_id, created_at: at }: Pause): Finding {
  const waits = `It is in the inbox of ${name}`;
  if (ends_at) {
    const minutes = Math.max(1, Math.ceil((ends_at.getTime() - Date.now()) / 60_000));
    const end = `That ends in ${counted(minutes, 'minute')}, or when a person speaks here.`;
    return { ...heldBack('loop_guard', `${waits}, but the loop guard holds that agent. ${end}`), at };
  }
  const who = instance_id === null ? 'all agents are' : 'that agent is';
  return {
    ...heldBack('pause', `${waits}, but ${who} paused ${channel_id === null ? 'everywhere' : 'here'}.`),
    at,
  };
}

/** For an item that nobody holds. The rules come in the order in which the inbox applies them. */
async function ofFreeItem(call: Call, traced: Traced, who: Addressee, item: InboxItem): Promise<Finding> {
  const { message, channel } = traced;
  const { name, instance, member } = who;
  const { instance_id: id } = instance;
  if (!isJoined(member))
    return heldBack('not_member', `${name} has left the room, and cannot take it unless it comes back.`);
  if (message.delivery === 'failed')
    return heldBack('not_in_matrix', `${name} cannot take it until Matrix has accepted it.`);
  if (message.readers && !message.readers.includes(id))
    return heldBack(
      'history',
      `${name} cannot take it: the room shows no messages from before a member came.`,
    );
  if (message.hidden_for.includes(id))
    return { state: 'finished', text: `It is no longer in the inbox of ${name}.` };
  if (item.set_aside) {
    const tries = `${name} took it ${counted(item.attempts, 'time')} without finishing, so it is set aside.`;
    return { state: 'failed', rule: 'set_aside', text: withReason(tries, who) };
  }
  const pause = (await pausesOn(call.db, id)).find(
    (one) => (one.channel_id ?? item.channel_id) === item.channel_id,
  );
  if (pause) return ofPause(name, pause);

  const waiting = (rule: Finding['rule'], more: string): Finding => ({
    state: 'waiting',
    rule,
    text: withReason(`It is ${item.times_taken > 0 ? 'back ' : ''}in the inbox of ${name}, ${more}.`, who),
    at: item.created_at,
  });
  if (!mayPost({ instanceId: id, channel, member }))
    return waiting('may_not_post', 'which may not post here');
  if (await lacksModel(call, instance)) return waiting('no_model', 'which has no model yet');
  if (instance.status === 'offline') return waiting('offline', 'which is offline');
  return waiting(
    null,
    item.times_taken > 0 ? 'which took it but did not finish' : 'which has not taken it yet',
  );
}

async function ofAgent(call: Call, traced: Traced, who: Addressee): Promise<Finding> {
  const { name, item, record, answer, member } = who;
  const { message } = traced;
  if (item?.stopped) return { state: 'finished', rule: 'stopped', text: `${name} has been told to stop.` };
  if (item?.lease_id) {
    const text = answer ? `${name} has taken it, and has begun to answer.` : `${name} has taken it.`;
    return { state: 'taken', text, answer_id: answer?.message_id };
  }
  // What an agent wrote before it was stopped, or gave up, was no answer.
  const wasCutShort = item ? item.set_aside : record?.outcome === 'stopped' || record?.outcome === 'gave_up';
  if (answer && !wasCutShort) return answered(who, answer);
  if (item) return ofFreeItem(call, traced, who, item);
  if (record) return { ...ofRecord(call, traced, who, record), at: record.recorded_at };
  if (message.stream === 'open')
    return { state: 'waiting', text: `${name} is told once the message is whole.` };
  if (!message.mentions.includes(who.instance.instance_id) && !wasMember(member, message))
    return notMember(name);
  if (message.sender_id === SYSTEM && message.message_type !== 'text')
    return { state: 'no_inbox', text: `${name} is named, but the bot's announcements go to no inbox.` };
  return {
    state: 'unknown',
    text: `It is not in the inbox of ${name}, and there is no record of whether it was.`,
  };
}

/** A person, a bot with an account of its own, or anyone on another server. */
function ofAccount(call: Call, traced: Traced, who: Addressee): Finding {
  const { name, instance, member, record, answer } = who;
  if (answer) return answered(who, answer);
  if (record) return ofRecord(call, traced, who, record);
  if (member?.membership === 'invite')
    return heldBack('not_member', `${name} is invited to the room, and has not joined yet.`);
  if (!isJoined(member)) return heldBack('not_member', `${name} is not a member of the room.`);
  if (instance.instance_type === 'human' || !call.names.isForeign(instance.instance_id))
    return { state: 'no_inbox', text: `${name} reads the room in Matrix, and has not replied.` };
  const server = call.names.serverOf(instance.instance_id);
  return { state: 'unknown', text: `${name} has not answered. Only ${server} knows what is in its inbox.` };
}

export const findingFor = async (call: Call, traced: Traced, who: Addressee): Promise<Finding> =>
  isVirtual(who.instance.instance_id) ? ofAgent(call, traced, who) : ofAccount(call, traced, who);
