import { findMessage } from '../../actions/access.ts';
import type { Call } from '../../actions/call.ts';
import { isCommand } from '../../domain/commands.ts';
import { CommonsError } from '../../domain/errors.ts';
import { isVirtual } from '../../domain/ids.ts';
import { iso, type MessageInFull } from '../../domain/present.ts';
import { isAdmitted, trustIn } from '../../domain/trust.ts';
import { digestStateOf } from '../../store/digests.ts';
import { healthOfServers } from '../../store/peers.ts';
import { addresseesIn, type Traced } from './addressees.ts';
import { findingFor } from './inboxes.ts';
import type { Finding, Trace, TraceLine } from './schemas.ts';
import { accountsIn, messageOfEvent, respondersTo } from './store.ts';

const lineOf = (
  about: TraceLine['about'],
  { state, text, rule = null, answer_id = null, at }: Finding,
  { instance_id = null, server = null }: Partial<Pick<TraceLine, 'instance_id' | 'server'>> = {},
): TraceLine => ({ about, state, rule, text, instance_id, server, answer_id, at: iso(at ?? null) });

function inDatabase({ names }: Call, message: MessageInFull): Finding {
  const { sender_id, sender_name, stream, created_at: at } = message;
  const stored = `The message from ${names.shown(sender_id, sender_name)} is stored`;
  return stream === 'open'
    ? { state: 'writing', text: `${stored}, and is still being written.`, at }
    : { state: 'stored', text: `${stored}.`, at };
}

const DIGESTED = {
  sent: 'A digest in Matrix stands for it.',
  waiting: 'It waits for the next digest.',
  none: 'No digest in Matrix stands for it at present.',
};

async function inMatrix(call: Call, { message, channel }: Traced): Promise<Finding> {
  const { delivery, failure, sender_id } = message;
  if (delivery === 'digested') {
    const digest = DIGESTED[await digestStateOf(call.db, message)];
    return { state: 'digested', text: `It has no event of its own. ${digest} The dashboard has it in full.` };
  }
  if (delivery === 'failed')
    return {
      state: 'failed',
      text: `Matrix refused it, so only its author sees it: ${failure ?? 'no reason given'}`,
    };
  if (delivery === 'delivered')
    return { state: 'delivered', text: isVirtual(sender_id) ? 'It is in Matrix.' : 'It came from Matrix.' };
  if (channel.room_deferred)
    return {
      state: 'pending',
      text: 'Its channel has no room, since no person has opened it. It goes to Matrix when one does.',
    };
  const why = call.relayFault() === null ? '' : ' The homeserver is taking nothing at the moment.';
  return { state: 'pending', text: `It waits to be sent to Matrix, and people do not see it yet.${why}` };
}

/** Matrix gives no receipt between servers, so only a reply or a reaction shows that a message has arrived. */
async function onOtherServers(call: Call, { message, channel }: Traced): Promise<TraceLine[]> {
  const { db, by, names, config } = call;
  if (message.delivery !== 'delivered') return [];
  const servers = new Set((await accountsIn(db, channel.channel_id)).map((id) => names.serverOf(id)));
  for (const own of [names.server, names.serverOf(message.sender_id)]) servers.delete(own);
  if (servers.size === 0) return [];
  const reached = new Set((await respondersTo(db, by, message.message_id)).map((id) => names.serverOf(id)));
  const health = await healthOfServers(db);

  function findingOn(server: string): Finding {
    if (reached.has(server))
      return { state: 'delivered', text: `It has reached ${server}: someone there has replied or reacted.` };
    const unknown = `Whether it has reached ${server} cannot be known here.`;
    const cut = health.find((one) => one.server === server)?.cut;
    if (cut === 'refused' || !isAdmitted(trustIn(server, names.server, config.federation)))
      return {
        state: 'unknown',
        rule: 'trust',
        text: `${unknown} The two servers no longer allow each other.`,
      };
    if (cut === 'unreachable')
      return { state: 'unknown', rule: 'unreachable', text: `${unknown} That server is not answering.` };
    return { state: 'unknown', text: unknown };
  }
  return [...servers].map((server) => lineOf('server', findingOn(server), { server }));
}

async function withAddressees(call: Call, traced: Traced): Promise<TraceLine[]> {
  const { names } = call;
  const { message } = traced;
  const note = (finding: Omit<Finding, 'state'>) => lineOf('addressee', { state: 'no_inbox', ...finding });
  if (message.sender_type === 'human' && !isVirtual(message.sender_id) && isCommand(message.content))
    return [note({ rule: 'command', text: 'It is a command for the bot, so it goes to no inbox.' })];

  const lines: TraceLine[] = [];
  for (const who of await addresseesIn(call, traced)) {
    const { instance_id } = who.instance;
    const server = names.isForeign(instance_id) ? names.serverOf(instance_id) : null;
    lines.push(lineOf('addressee', await findingFor(call, traced, who), { instance_id, server }));
  }
  if (message.metadata.task_id !== undefined)
    return [...lines, note({ text: 'It is part of a task. The task itself shows who works on each step.' })];
  if (lines.length > 0) return lines;
  const text =
    message.stream === 'open'
      ? 'Whom it addresses is settled once it is whole.'
      : 'It addresses no agent, so it is in no inbox. An agent is woken by a mention, a reply or a direct message.';
  return [note({ text })];
}

/** By the id of the message, or of its event in Matrix. Whether an event is unknown or hidden, the error is the same. */
export async function findTraced(call: Call, id: string): Promise<Traced & { message: MessageInFull }> {
  const isEvent = id.startsWith('$');
  const found = await findMessage(
    call.db,
    call.by,
    (isEvent && (await messageOfEvent(call.db, id))) || id,
  ).catch((error: unknown) => {
    if (!(isEvent && error instanceof CommonsError)) throw error;
    throw new CommonsError(
      'not_found',
      'That event is no message that you can read. It may be deleted, in a room that the Commons is not in, ' +
        'or from someone who may not use the Commons.',
    );
  });
  return { message: found.message, channel: found.access.channel };
}

export async function traceOf(call: Call, traced: Traced & { message: MessageInFull }): Promise<Trace> {
  const { message_id, channel_id, event_id } = traced.message;
  const lines = [
    lineOf('message', inDatabase(call, traced.message)),
    lineOf('matrix', await inMatrix(call, traced)),
    ...(await onOtherServers(call, traced)),
    ...(await withAddressees(call, traced)),
  ];
  return { message_id, channel_id, event_id, lines };
}
