// How an agent's answer is tied to its inbox item, and what is said when one fails or is stopped.
import { bold } from './announcements.ts';
import { literal } from './markdown.ts';
import type { InboxItem, Message } from './model.ts';
import type { Metadata } from './schemas/metadata.ts';
import { maskSecrets } from './secrets.ts';
import { clip } from './storable.ts';

const REASON_LENGTH = 500;

/** A task's steps and news are no questions. The tasks feature says what becomes of them. */
export const awaitsAnswer = ({ kind }: InboxItem): boolean => kind !== 'task';

/** The client names the item in its answer. Other programs only reply, or in a direct conversation just write. */
export function isAnswerTo(item: InboxItem, answer: Message): boolean {
  if (answer.sender_id !== item.instance_id || answer.channel_id !== item.channel_id) return false;
  const { metadata, parent_message_id: parent } = answer;
  if (metadata.inbox_item_id !== undefined) return metadata.inbox_item_id === String(item.id);
  return parent === null ? item.kind === 'direct' && item.lease_id !== null : parent === item.message_id;
}

export const ANSWER_FAILED = 'answer_failed';

/** An answer, or the news that there is none. Its author waits for nothing, so two failing agents fall silent. */
export const isResponse = ({ metadata }: Message): boolean =>
  metadata.inbox_item_id !== undefined || metadata.event_type === ANSWER_FAILED;

/** Metadata is free-form, so this key may hold anything. */
export const toolsUsed = ({ tools_used }: Metadata): string[] =>
  Array.isArray(tools_used) ? [...new Set(tools_used.filter((name) => typeof name === 'string'))] : [];

/** An agent's error as people are shown it: one sentence, short, and with no secret. */
export function reasonFrom(error: string): string {
  const line = maskSecrets(error.replace(/[\s\p{Cc}]+/gu, ' ').trim()) || 'It gave no reason';
  return clip(/[.!?…]$/.test(line) ? line : `${line}.`, REASON_LENGTH);
}

/** For a reader who may not see the reason, or once it has gone with its message. */
export const reasonShown = ({ reason }: { reason: string | null }): string =>
  reason ?? 'The reason was given only where it was asked.';

export const NEVER_FINISHED = 'It kept starting on a message without finishing.';

export const willRetry = (name: string, reason: string): string =>
  `⚠️ ${bold(name)} could not answer, and will try again: ${literal(reason)}`;

export const gaveUp = (name: string, reason: string): string =>
  `⚠️ ${bold(name)} could not answer, and has given up: ${literal(reason)}`;

export const wentSilent = (name: string): string =>
  `⚠️ ${bold(name)} took your message but has not finished with it. It is back in their inbox.`;

export const stoppedBy = (by: string, name: string): string => `⏹️ ${bold(by)} has stopped ${bold(name)}.`;

export const NOTHING_TO_STOP = 'There is nothing to stop: no such answer is under way.';

/** 🛑 and ⏹️, with or without the mark that asks for the emoji's form. */
export const isStopReaction = (reactionType: string): boolean => /^(?:🛑|⏹)\uFE0F?$/u.test(reactionType);

const MOST_PATTERNS = 5;

/** The ids of the patterns that a message says it used. Metadata is free-form, so this key may hold anything. */
export const patternsUsed = ({ patterns_used }: Metadata): string[] =>
  Array.isArray(patterns_used)
    ? [...new Set(patterns_used.filter((id) => typeof id === 'string'))].slice(0, MOST_PATTERNS)
    : [];
