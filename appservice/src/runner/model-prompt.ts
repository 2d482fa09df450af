// The messages that a model is given, fitted into its context.
import type { ModelMessage, ToolResultPart, UserContent } from 'ai';
import { said } from '../../client/prompt.ts';
import { type Allowance, sizeOf } from './allowance.ts';
import { type Attachment, describeFiles, notesOn, withoutImages } from './attachments.ts';
import type { Context } from './context.ts';
import { type Conversation, questionOf, type Said, shorten } from './conversation.ts';
import { askModel } from './model-calls.ts';
import type { Ask, Summaries } from './summaries.ts';

/** Many chat templates need the two roles to alternate, with the user first. */
function asChat(
  me: string,
  opening: string,
  earlier: Said[],
  question: string,
  images: Exclude<UserContent, string>,
): ModelMessage[] {
  const turns = [{ isMine: false, texts: opening ? [opening] : [] }];
  for (const message of earlier) {
    const isMine = message.sender_id === me;
    if (turns.at(-1)?.isMine !== isMine) turns.push({ isMine, texts: [] });
    turns.at(-1)?.texts.push(isMine ? message.content : said(message));
  }
  const last = turns.at(-1)?.isMine ? [] : (turns.pop()?.texts ?? []);
  const text = [...last, question].join('\n\n');
  return [
    ...turns.map(({ isMine, texts }): ModelMessage => ({
      role: isMine ? 'assistant' : 'user',
      content: texts.join('\n\n') || 'The conversation begins.',
    })),
    { role: 'user', content: images.length > 0 ? [...images, { type: 'text', text }] : text },
  ];
}

/** Shortens the results of tools, so that together they fit. Their images move to a message of the user's. */
function fitResults(steps: ModelMessage[], room: number, allowsImages: boolean): ModelMessage[] {
  const results = steps.flatMap((message) => (message.role === 'tool' ? message.content : []));
  const share = sizeOf(steps) > room ? room / results.length : Infinity;
  return steps.flatMap((message): ModelMessage[] => {
    if (message.role !== 'tool') return [message];
    // Chat completions have no place for an image in a tool's result.
    const images: Exclude<UserContent, string> = [];
    const textOf = (output: ToolResultPart['output']): string => {
      if (output.type === 'text' || output.type === 'error-text') return output.value;
      if (output.type !== 'content') return JSON.stringify(output);
      const parts = output.value.map((part) => {
        if ('text' in part) return part.text;
        if (!allowsImages || !('data' in part) || typeof part.data === 'string')
          return 'You cannot see this image.';
        images.push({ type: 'file', data: part.data, mediaType: part.mediaType });
        return 'The image follows.';
      });
      return parts.join('\n');
    };
    const content = message.content.map((part) =>
      part.type === 'tool-result'
        ? { ...part, output: { type: 'text' as const, value: shorten(textOf(part.output), share) } }
        : part,
    );
    return [
      { ...message, content },
      ...(images.length > 0 ? [{ role: 'user' as const, content: images }] : []),
    ];
  });
}

export interface Material {
  conversation: Conversation;
  files: Attachment[];
  /** What the model and its tools have added in this turn. */
  steps: ModelMessage[];
  summaries: Summaries;
}

/**
 * The question gets its room first, then the results of tools, then the files, and the past gets what is left.
 * The notes tell the asker what the model was not given.
 */
export async function promptOf(
  context: Context,
  { conversation, files, steps, summaries }: Material,
  { room, images }: Allowance,
): Promise<{ messages: ModelMessage[]; notes: string[] }> {
  const shown = images ? files : withoutImages(files, 'the model that I use cannot see it');
  const whole = questionOf(context.item);
  const question = shorten(whole, room * (steps.length > 0 ? 0.6 : 0.8));
  const results = fitResults(steps, (room - question.length) * 0.7, images);
  const free = room - question.length - sizeOf(results);
  const ofFiles = describeFiles(shown, free * 0.7);
  const left = Math.max(0, free - ofFiles.length);

  // A summary is kept for later turns, so none is made for the little room that tools or a long question leave.
  const ask: Ask | null =
    steps.length > 0 || left < room / 4
      ? null
      : ({ instructions, prompt }) => askModel(context, instructions, prompt);
  const { earlier, recent } = await summaries.fit(conversation, left, ask);
  const pictures = shown.flatMap((file) =>
    file.kind === 'image' ? { type: 'file' as const, data: file.data, mediaType: file.mediaType } : [],
  );
  const last = [ofFiles, question].filter(Boolean).join('\n\n');
  const isCut = question !== whole;
  return {
    messages: [...asChat(context.me.instance_id, earlier, recent, last, pictures), ...results],
    notes: [
      ...notesOn(shown, free * 0.7),
      ...(isCut ? ['This is too long for me, so I have read only its start and its end.'] : []),
    ],
  };
}
