// An agent that is a command. It runs once for each item, with the prompt on its standard input.
import { messageOf } from '../../client/errors.ts';
import { FinalError } from '../../client/index.ts';
import { said } from '../../client/prompt.ts';
import { isBlank } from '../../client/text.ts';
import { Attachments, describeFiles } from './attachments.ts';
import { type Backend, type Context, isStep, needsAnswer } from './context.ts';
import { conversationOf, instructionsOf, newestWithin, questionOf, transcriptOf } from './conversation.ts';
import { outputOf } from './run-program.ts';
import { environmentOf, folderOf } from './secrets.ts';

/** Of the conversation, and as much again of its files. */
const ROOM = 100_000;

async function promptOf(context: Context, attachments: Attachments): Promise<string> {
  const { messages } = await conversationOf(context);
  const files = await attachments.read(context, messages);
  const earlier = messages.map((one) => attachments.withSpeech(one));
  const parts = [
    instructionsOf(context),
    transcriptOf(newestWithin(earlier, ROOM, (one) => said(one).length)),
    // It can fetch the other files with its token.
    describeFiles(
      files.filter((file) => 'text' in file),
      ROOM,
    ),
    questionOf(context.item),
  ];
  return parts.filter(Boolean).join('\n\n');
}

async function* answer(context: Context, attachments: Attachments): AsyncGenerator<string> {
  const { plan, host, item, work } = context;
  const { settings } = plan;
  const { url, token } = await context.audience();
  const output = outputOf({
    command: settings.command ?? [],
    cwd: folderOf(settings, host),
    env: { ...environmentOf(settings, host), COMMONS_URL: url, COMMONS_TOKEN: token },
    input: `${settings.input === 'json' ? JSON.stringify(item) : await promptOf(context, attachments)}\n`,
    timeoutSeconds: settings.timeout_seconds,
    signal: work.signal,
  });
  let hasWritten = false;
  // White space is held back until more follows, so that the answer does not end in a line break.
  let held = '';
  try {
    for await (const piece of output) {
      const text = (held + piece).trimEnd();
      held = (held + piece).slice(text.length);
      if (isBlank(text)) continue;
      hasWritten = true;
      yield text;
    }
  } catch (error) {
    throw messageOf(error).startsWith('The command could not be run')
      ? new FinalError(messageOf(error))
      : error;
  }
  if (!hasWritten && needsAnswer(item) && !isStep(item)) throw new FinalError('The command printed nothing.');
}

export function commandBackend(): Backend {
  const attachments = new Attachments();
  return {
    handle: (context) => answer(context, attachments),
    close: () => Promise.resolve(),
  };
}
