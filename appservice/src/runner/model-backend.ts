// An agent that is a model: its loop of answers and tools.
import type { ModelMessage } from 'ai';
import { messageOf } from '../../client/errors.ts';
import { FinalError } from '../../client/index.ts';
import { isBlank } from '../../client/text.ts';
import type { Allowance } from './allowance.ts';
import { Attachments } from './attachments.ts';
import { type Backend, type Context, type Host, needsAnswer, type Plan } from './context.ts';
import { type Conversation, conversationOf, instructionsOf } from './conversation.ts';
import { callModel, textFrom } from './model-calls.ts';
import { promptOf } from './model-prompt.ts';
import { languageModel } from './providers.ts';
import type { Turn } from './role.ts';
import { Summaries } from './summaries.ts';
import { Toolbox } from './tools.ts';

const ENDINGS: Partial<Record<string, string>> = {
  length: 'The answer was cut off here, at the most that the model may write.',
  'content-filter': "The model's provider withheld the answer, or the rest of it.",
};
/** Those of the Commons' tools that change nothing. */
const READING_TOOL = /^(read|search|look)_[^.]*$/;
const ANSWER_NOW: ModelMessage = { role: 'user', content: 'Now write your answer, without using a tool.' };

interface Kit {
  toolbox: Toolbox;
  summaries: Summaries;
  attachments: Attachments;
}

/** A model knows no ids, so without this it could not summarise the place where it is asked. */
function howToSummarise({ item }: Context, { key }: Conversation): string | undefined {
  if (item.kind === 'task') return undefined;
  const isInThread = item.kind !== 'direct' && item.message.parent_message_id !== null;
  const place = `channel_id "${item.channel_id}"${isInThread ? `, or for this thread alone thread_of "${key}"` : ''}`;
  return (
    `If you are asked to summarise what was said here, call catch_up with links true, limit 20 and ${place}. ` +
    'Then write the summary in your own words, and give each point a Markdown link to its message.'
  );
}

async function* answer(
  context: Context,
  { toolbox, summaries, attachments }: Kit,
  more: Parameters<Turn['answer']>[0] = {},
): AsyncGenerator<string> {
  const { item, plan, host } = context;
  const [past, toolset] = await Promise.all([conversationOf(context), toolbox.forTurn(context)]);
  const files = await attachments.read(context, past.messages);
  const conversation = { ...past, messages: past.messages.map((one) => attachments.withSpeech(one)) };
  const steps: ModelMessage[] = [];
  let notes: string[] = [];
  const request = {
    instructions: instructionsOf(
      context,
      `Today is ${new Date().toISOString().slice(0, 10)}. What you write is posted for you, so use no tool to post it.`,
      toolset.tools.catch_up && howToSummarise(context, past),
      host.roles[plan.id]?.instructions,
      more.instructions,
    ),
    tools: { ...toolset.tools, ...more.tools },
    async messages(allowance: Allowance) {
      const prompt = await promptOf(context, { conversation, files, steps, summaries }, allowance);
      notes = [...toolset.notes, ...prompt.notes];
      return prompt.messages;
    },
  };

  let hasBegun = false;
  /** What comes before the first words of each step. */
  const opening = (): string => {
    const text = hasBegun ? '\n\n' : notes.map((note) => `_${note}_\n\n`).join('');
    hasBegun = true;
    return text;
  };

  try {
    for (let step = 0, isLast = false; ; step++) {
      isLast ||= step >= plan.settings.max_steps;
      if (isLast) steps.push(ANSWER_NOW);
      let hasWritten = false;
      let ending: string | undefined;
      let added: ModelMessage[] = [];
      for await (const part of callModel(context, { ...request, isLast })) {
        if (typeof part !== 'string') [ending, added] = [ENDINGS[part.finishReason], part.messages];
        else if (hasWritten || !isBlank(part)) {
          yield hasWritten ? part : opening() + part;
          hasWritten = true;
        }
      }
      if (ending !== undefined) {
        yield `${opening()}_${ending}_`;
        return;
      }
      const hasResults = added.at(-1)?.role === 'tool';
      if (!hasResults && (hasWritten || !needsAnswer(item))) return;
      if (isLast) throw new FinalError('The model gave no answer.');
      if (hasResults) steps.push(...added);
      else isLast = true;
    }
  } catch (error) {
    // Another attempt would do again whatever the tools have done.
    const hasActed = [...toolset.used].some((name) => !READING_TOOL.test(name));
    throw hasActed && !context.work.signal.aborted ? new FinalError(messageOf(error)) : error;
  }
}

export async function modelBackend(host: Host, plan: Plan): Promise<Backend> {
  // This loads the provider's package before anyone is waiting. A fault is told when someone asks.
  for (const model of plan.models.slice(0, 1)) await languageModel(model, host.env).catch(() => undefined);
  const kit = {
    toolbox: new Toolbox(host, plan),
    summaries: new Summaries(),
    attachments: new Attachments(),
  };
  return {
    handle(context) {
      const { me, item, work, client } = context;
      const turn: Turn = {
        me,
        item,
        work,
        client,
        audience: async () => (await context.audience()).client,
        answer: (more) => answer(context, kit, more),
        ask: ({ instructions, prompt }) =>
          textFrom(context, [instructions, plan.settings.instructions].filter(Boolean).join('\n\n'), prompt),
      };
      const role = host.roles[plan.id];
      return role?.handle ? role.handle(turn) : turn.answer();
    },
    close: () => kit.toolbox.close(),
  };
}
