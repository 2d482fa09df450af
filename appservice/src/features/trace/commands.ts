import { CommonsError } from '../../domain/errors.ts';
import { literal } from '../../domain/markdown.ts';
import { bullets, type Command, forRoom, linkTo, mistake } from '../../matrix/commands/command.ts';
import { currentMembers } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import { findTraced, traceOf } from './actions.ts';
import { idInReference } from './reference.ts';
import { messageOfEvent } from './store.ts';

const NOT_FOR_THIS_ROOM = 'That message is gone, or not everyone in this room may read it.';

export const trace: Command = {
  takes: '[LINK]',
  does: 'what became of the message that you reply to: who has it, who has answered, and what holds it back',
  // Only an agent's own Commons knows its inbox, so that one answers if the message names nobody elsewhere.
  async concerns({ as, rest, parentId, channelId }) {
    const { db, names } = as('traceMessage');
    const given = idInReference(rest) ?? parentId;
    const id = given?.startsWith('$') ? await messageOfEvent(db, given) : given;
    const message = id === null ? null : await getMessage(db, id);
    // The Commons in a room must agree on who answers, and they have only that room in common.
    const [first, ...others] = message?.channel_id === channelId ? message.mentions : [];
    if (first === undefined) return null;
    return others.every((id) => names.serverOf(id) === names.serverOf(first)) ? first : null;
  },
  async run(invocation) {
    const { rest, parentId, channelId, quotes } = invocation;
    const id = idInReference(rest) ?? parentId;
    if (id === null) throw mistake('Send this in reply to a message, or give a link to one.');
    const call = forRoom(invocation, 'traceMessage');
    const traced = await findTraced(call, id).catch((error: unknown) => {
      throw error instanceof CommonsError ? error.inChat(NOT_FOR_THIS_ROOM) : error;
    });
    const { message } = traced;
    // A room can hide its history from those who came later, and they would read the answer.
    const { readers } = message;
    if (
      readers &&
      (await currentMembers(call.db, channelId)).some((one) => !readers.includes(one.instance_id))
    )
      return NOT_FOR_THIS_ROOM;

    const { lines } = await traceOf(call, traced);
    quotes.add(message.message_id);
    const heading = `What became of the message in ${await linkTo(invocation, message)}:`;
    return `${heading}\n\n${bullets(lines.map(({ text }) => literal(text)))}`;
  },
};
