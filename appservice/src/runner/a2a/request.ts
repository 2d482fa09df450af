// What a remote agent is sent, and how its conversation is found again. Its ids are kept in its answers' metadata.
import { hash } from 'node:crypto';
import { Part } from '@a2a-js/sdk';
import { z } from 'zod';
import { said } from '../../../client/prompt.ts';
import type { Context } from '../context.ts';
import {
  a2aContextOf,
  conversationOf,
  newestWithin,
  questionOf,
  type Said,
  transcriptOf,
} from '../conversation.ts';

const ROOM = 100_000;
const MOST_FILES = 10;
const FILE_MEGABYTES = 10;
/** Notes, files and notices may stand between an answer and the next question. */
const LOOK_BACK = 20;

const place = z.object({
  /** Stands for the remote agent's address and for the thread, the direct chat or the step. */
  conversation: z.string(),
  context_id: z.string(),
  /** Set while a task waits for input, and otherwise empty. */
  task_id: z.string(),
  /** The fingerprints of the artifacts of that task which have been posted. */
  shown: z.array(z.string()).default([]),
});
export type Place = z.infer<typeof place>;

export interface Request {
  place: Place;
  parts: Part[];
  /** The parts for a remote agent that no longer knows the conversation. */
  afresh: Part[];
}

const textParts = (...texts: (string | null)[]): Part[] =>
  texts.flatMap((text) => (text ? Part.fromJSON({ text }) : []));

export const newPlace = ({ plan }: Context, key: string): Place => ({
  conversation: hash('sha256', JSON.stringify([plan.settings.a2a?.url, key]), 'base64url').slice(0, 22),
  context_id: '',
  task_id: '',
  shown: [],
});

async function filesOf(context: Context, messages: Said[]): Promise<Part[]> {
  const parts: Part[] = [];
  for (const { message_id, attachment } of messages.filter((one) => one.attachment).slice(-MOST_FILES)) {
    if (!attachment) continue;
    const { name: filename, mime_type: mediaType, size } = attachment;
    if ((size ?? 0) > FILE_MEGABYTES * 1_000_000) {
      parts.push(
        ...textParts(`The file ${filename} is left out, because it is larger than ${FILE_MEGABYTES} MB.`),
      );
      continue;
    }
    const value = await (
      await context.audience()
    ).client.readFile(message_id, { signal: context.work.signal });
    parts.push({ content: { $case: 'raw', value }, filename, mediaType, metadata: undefined });
  }
  return parts;
}

/** The agent's latest answer in this conversation, with the place that it recorded. */
async function lastAnswer({ me, client, work }: Context, messages: Said[], { conversation }: Place) {
  const own = messages.filter((one) => one.sender_id === me.instance_id);
  for (const answer of own.slice(-LOOK_BACK).reverse()) {
    const { message_id } = answer;
    const { metadata } = await client.request(
      'GET /api/messages/{message_id}',
      { message_id },
      { signal: work.signal },
    );
    const recorded = place.safeParse(metadata.a2a_remote).data;
    if (recorded?.conversation === conversation) return { answer, recorded };
  }
  return undefined;
}

/** A remote agent does not know its name here, so a message that opens with that name is sent without it. */
function withoutName({ me }: Context, content: string): string {
  const name = [`@${me.instance_id}`, `@${me.instance_name}`, `${me.instance_name}:`].find(
    (one) => content.toLowerCase().startsWith(one.toLowerCase()) && /^[\s:,]/.test(content.slice(one.length)),
  );
  return content.slice(name?.length ?? 0).replace(/^[\s:,]+/, (gap) => (name ? '' : gap)) || content;
}

/** It is sent the message, and what others have said in its thread since it last answered there. */
export async function requestForAnswer(context: Context): Promise<Request> {
  const { item, me, plan } = context;
  const { key, messages } = await conversationOf(context);
  const top = messages.findIndex((one) => one.message_id === key);
  const inThread = item.kind === 'direct' ? messages : top < 0 ? [] : messages.slice(top);
  const fresh = newPlace(context, key);
  const last = await lastAnswer(context, inThread, fresh);
  const since = inThread.slice(last ? inThread.indexOf(last.answer) + 1 : 0);
  // In a direct conversation each message is an item of its own, except for the files of an A2A call.
  const unseen = (item.kind === 'direct' && a2aContextOf(item) === undefined ? [] : since).filter(
    (one) => one.sender_id !== me.instance_id,
  );
  const parts = [
    ...textParts(
      transcriptOf(newestWithin(unseen, ROOM, (one) => said(one).length)),
      withoutName(context, item.message.content),
    ),
    ...(await filesOf(context, [...unseen, item.message])),
  ];
  const afresh = [...textParts(plan.settings.instructions), ...parts];
  return { place: last?.recorded ?? fresh, parts: last ? parts : afresh, afresh };
}

/** A step is sent whole. If the remote agent has asked a question and still waits, it is sent only the answer. */
export async function requestForStep(context: Context, where: Place): Promise<Request> {
  const { item, plan } = context;
  const afresh = [
    ...textParts(plan.settings.instructions, questionOf(item)),
    ...(await filesOf(context, [item.message])),
  ];
  const notes = item.task?.notes ?? [];
  const answers = notes
    .slice(notes.findLastIndex((note) => note.kind === 'question' && note.step === item.step) + 1)
    .flatMap((note) => (note.kind === 'remark' ? note.content : []));
  const continues = where.task_id !== '' && answers.length > 0;
  return {
    place: continues ? where : { ...where, task_id: '' },
    parts: continues ? textParts(...answers) : afresh,
    afresh,
  };
}
