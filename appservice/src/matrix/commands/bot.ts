import { closest, distance } from 'fastest-levenshtein';
import type { Logger } from 'pino';
import type { Call, Context } from '../../actions/call.ts';
import { splitCommand } from '../../domain/commands.ts';
import { CommonsError, quoted } from '../../domain/errors.ts';
import type { ActionName } from '../../domain/feature-types.ts';
import { literal } from '../../domain/markdown.ts';
import type { Message } from '../../domain/model.ts';
import { clip } from '../../domain/storable.ts';
import type { Features } from '../../feature.ts';
import { sayAside } from '../../ledger/inbox.ts';
import { deleteCommand, pendingCommands, publicToAllIn } from '../../store/commands.ts';
import { getMessage } from '../../store/messages.ts';
import { isOutage } from '../../store/pool.ts';
import { bullets, type Command, type Invocation } from './command.ts';
import { dm, phase, who, world } from './meeting.ts';
import { pause, pending, resume, stop } from './overseeing.ts';

/** At four bytes a character it still fits in an event. */
const ANSWER_LENGTH = 12_000;

const help: Command = {
  takes: '[COMMAND]',
  does: 'this list',
  run({ as, rest }) {
    const all = [...commandsOf(as('getMe').ledger.features)];
    const asked = all.filter(([name]) => name === rest.toLowerCase());
    return Promise.resolve(
      bullets((asked.length > 0 ? asked : all).map(([name, command]) => usage(name, command))),
    );
  },
};

/** In the order of the help. */
export const commandsOf = (features: Features): Map<string, Command> =>
  new Map([
    ...Object.entries({ help, who, dm, phase, world }),
    ...features.flatMap((feature) => Object.entries(feature.commands ?? {})),
    ...Object.entries({ pending, stop, pause, resume }),
  ]);

const usage = (name: string, { takes, does }: Command): string =>
  `\`${`!commons ${name} ${takes}`.trim()}\`: ${does}`;

async function invocationOf(
  context: Context,
  message: Message,
  rest: string,
  quotes: Invocation['quotes'],
): Promise<Invocation> {
  const { message_id, channel_id: channelId, sender_id: by, parent_message_id: parentId } = message;
  const open = new Set([channelId, ...(await publicToAllIn(context.db, channelId))]);
  let calls = 0;
  const as = (action: ActionName): Call => {
    const key = `command ${message_id} ${++calls}`;
    return {
      ...context,
      by,
      bearer: '',
      action,
      subject: {},
      audited: true,
      retry: { key, requestHash: action },
    };
  };
  return { as, channelId, messageId: message_id, parentId, rest, mayShow: (id) => open.has(id), quotes };
}

async function answerTo(
  context: Context,
  message: Message,
  quotes: Invocation['quotes'],
  log: Logger,
): Promise<string> {
  const { name, rest } = splitCommand(message.content);
  const commands = commandsOf(context.ledger.features);
  const command = commands.get(name || 'help');
  const invocation = await invocationOf(context, message, rest, quotes);
  if (!command) {
    const near = closest(name.slice(0, 20), [...commands.keys()]);
    const guess = distance(name.slice(0, 20), near) <= 2 ? ` Did you mean \`${near}\`?` : '';
    return `There is no command ${literal(quoted(name))}.${guess}\n\n${await help.run({ ...invocation, rest: guess && near })}`;
  }
  try {
    return await command.run(invocation);
  } catch (error) {
    if (error instanceof CommonsError) {
      return (
        literal(error.message) +
        (error.code === 'invalid_request' ? `\n\nUsage: ${usage(name, command)}` : '')
      );
    }
    if (isOutage(error)) throw error;
    log.error({ err: error, command: name }, 'a command failed');
    return 'Something went wrong in the Commons. Its log has the details.';
  }
}

/** Answers the commands that intake has stored, in order. One whose result shows by itself gets no answer. */
export async function answerCommands(context: Context, log: Logger): Promise<void> {
  for (const id of await pendingCommands(context.db)) {
    const message = await getMessage(context.db, id);
    const quotes: Invocation['quotes'] = new Set();
    const answer = message && !message.deleted_at ? await answerTo(context, message, quotes, log) : '';
    await context.ledger.write(async (tx) => {
      if ((await deleteCommand(tx.db, id)) && message && answer !== '')
        await sayAside(tx, message, clip(answer, ANSWER_LENGTH), [...quotes]);
    });
  }
}
