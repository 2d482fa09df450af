import { closest, distance } from 'fastest-levenshtein';
import type { Logger } from 'pino';
import type { Call, Context } from '../../actions/call.ts';
import { COMMAND_NOT_RUN_AGAIN } from '../../domain/addressing-notices.ts';
import { isCommand, splitCommand } from '../../domain/commands.ts';
import { CommonsError, quoted } from '../../domain/errors.ts';
import type { ActionName } from '../../domain/feature-types.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { literal } from '../../domain/markdown.ts';
import { Directory, openingName } from '../../domain/mentions.ts';
import type { Message } from '../../domain/model.ts';
import { clip } from '../../domain/storable.ts';
import type { Features } from '../../feature.ts';
import { isChatWithBot, mentionable } from '../../ledger/addressing.ts';
import { answersFor } from '../../ledger/answering.ts';
import { sayAside } from '../../ledger/inbox.ts';
import { getChannel } from '../../store/channels.ts';
import { deleteCommand, noteCarriedOut, pendingCommands, publicToAllIn } from '../../store/commands.ts';
import { hasAnswerToAny } from '../../store/idempotency.ts';
import { getInstances } from '../../store/instances.ts';
import { getMessage } from '../../store/messages.ts';
import { isOutage } from '../../store/pool.ts';
import { bullets, type Command, type Invocation } from './command.ts';
import { digest } from './digest.ts';
import { dm, invite, phase, who, world } from './meeting.ts';
import { mark, pause, pending, resume, stop } from './overseeing.ts';

/** At four bytes a character it still fits in an event. */
const ANSWER_LENGTH = 12_000;

const help: Command = {
  takes: '[COMMAND]',
  does: 'this list',
  run({ as, rest }) {
    const all = [...commandsOf(as('getMe').ledger.features)];
    const asked = all.filter(([name]) => name === rest.toLowerCase());
    return Promise.resolve(
      bullets(
        (asked.length > 0 ? asked : all).map(([name, command]) => usage(name, command)),
        all.length,
      ),
    );
  },
};

/** In the order of the help. */
export const commandsOf = (features: Features): Map<string, Command> =>
  new Map([
    ...Object.entries({ help, who, dm, invite, phase, world }),
    ...features.flatMap((feature) => Object.entries(feature.commands ?? {})),
    ...Object.entries({ pending, stop, pause, resume, digest, mark }),
  ]);

const usage = (name: string, { takes, does }: Command): string =>
  `\`${`!commons ${name} ${takes}`.trim()}\`: ${does}`;

/** What a command leaves behind besides its answer. */
interface Run {
  quotes: Invocation['quotes'];
  /** The idempotency keys of its calls. One is stored if its call has changed something. */
  keys: string[];
}

async function invocationOf(
  context: Context,
  message: Message,
  rest: string,
  { quotes, keys }: Run,
): Promise<Invocation> {
  const { message_id, channel_id: channelId, sender_id: by, parent_message_id: parentId } = message;
  const open = new Set([channelId, ...(await publicToAllIn(context.db, channelId))]);

  const as = (action: ActionName): Call => {
    const key = `command ${message_id} ${keys.length + 1}`;
    keys.push(key);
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
  return {
    as,
    channelId,
    messageId: message_id,
    parentId,
    pills: message.mentions,
    rest,
    mayShow: (id) => open.has(id),
    quotes,
  };
}

/** What a person says to the bot without `!commons`. A sentence that only has its name somewhere gives no command. */
async function wordsToBot({ db, names }: Context, { content, channel_id }: Message): Promise<string> {
  const bot = (await getInstances(db, [SYSTEM])).map((one) => mentionable(names, one));
  const opening = openingName(content, new Directory(bot));
  if (opening) return opening.rest;
  const channel = await getChannel(db, channel_id);
  return channel && (await isChatWithBot(db, channel)) ? content.trim() : '';
}

const INTRODUCTION =
  'I am the bot of this Commons, and I understand only these commands. To talk to an agent, write `@` and its name.';

async function answerTo(context: Context, message: Message, run: Run, log: Logger): Promise<string> {
  const isPlain = !isCommand(message.content);
  const { name, rest } = splitCommand(isPlain ? await wordsToBot(context, message) : message.content);
  const commands = commandsOf(context.ledger.features);
  const command = commands.get(name || 'help');
  const invocation = await invocationOf(context, message, rest, run);
  const channel = await getChannel(context.db, message.channel_id);
  const concerned = (await command?.concerns?.(invocation)) ?? null;
  const answers =
    channel !== null && (await answersFor(context, channel, concerned === 'all' ? null : concerned));
  if (!answers && concerned !== 'all') return '';
  if (isPlain && !commands.has(name))
    return `${INTRODUCTION}\n\n${await help.run({ ...invocation, rest: '' })}`;
  if (!command) {
    const near = closest(name.slice(0, 20), [...commands.keys()]);
    const guess = distance(name.slice(0, 20), near) <= 2 ? ` Did you mean \`${near}\`?` : '';
    return `There is no command ${literal(quoted(name))}.${guess}\n\n${await help.run({ ...invocation, rest: guess && near })}`;
  }
  try {
    const answer = await command.run(invocation);
    return answers ? answer : '';
  } catch (error) {
    if (error instanceof CommonsError) {
      return (
        literal(error.forPeople) +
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
    const run: Run = { quotes: new Set(), keys: [] };
    const answer = message && !message.deleted_at ? await answerTo(context, message, run, log) : '';
    await context.ledger.write(async (tx) => {
      const hasActed = message !== null && (await hasAnswerToAny(tx.db, message.sender_id, run.keys));
      const latest = await getMessage(tx.db, id);
      const wasEdited = latest?.deleted_at === null && latest.content !== message?.content;
      // It stays pending, and the next round reads the new text.
      if (wasEdited && !hasActed) return;
      if (!(await deleteCommand(tx.db, id)) || !message) return;
      if (hasActed) await noteCarriedOut(tx.db, id);
      if (answer !== '') await sayAside(tx, message, clip(answer, ANSWER_LENGTH), [...run.quotes]);
      if (wasEdited) await sayAside(tx, message, COMMAND_NOT_RUN_AGAIN);
    });
  }
}
