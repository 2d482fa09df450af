// How people answer an approval, and what they read about one.
import { bold } from '../../domain/announcements.ts';
import { counted } from '../../domain/counted.ts';
import { type Approval, VERDICTS } from './schemas.ts';

export type Verdict = keyof typeof VERDICTS;

export interface Answer {
  verdict: Verdict;
  /** False for a "yes" or a 👍, which may be about something else. */
  isExplicit: boolean;
}

const ANSWERS: [RegExp, Answer][] = [
  [/^(?:[✅✔☑✓](?:approved?)?|approved?)$/u, { verdict: 'approved', isExplicit: true }],
  [
    /^(?:[❌❎✖✗](?:refused?)?|refused?|reject(?:ed)?|den(?:y|ied))$/u,
    { verdict: 'refused', isExplicit: true },
  ],
  [/^(?:yes(?:please)?|ok(?:ay)?|goahead|👍)$/u, { verdict: 'approved', isExplicit: false }],
  [/^(?:no|👎)$/u, { verdict: 'refused', isExplicit: false }],
];

/** What a reaction or a whole message says, if it is an answer and nothing more. */
export function answerIn(text: string): Answer | null {
  if (text.length > 40) return null;
  const bare = text.toLowerCase().replace(/[\s.,!\p{Variation_Selector}\p{Emoji_Modifier}]/gu, '');
  return ANSWERS.find(([form]) => form.test(bare))?.[1] ?? null;
}

/** A span of time, and no clock time, since a room's readers are in any time zone. */
function span(seconds: number): string {
  const units = { day: 86_400, hour: 3600, minute: 60 };
  const [unit, size] = Object.entries(units).find(
    ([, length]) => seconds % length === 0 || seconds >= 2 * length,
  ) ?? ['second', 1];
  return counted(Math.floor(seconds / size), unit);
}

const howToAnswer = (inWriting: boolean): string =>
  inWriting ? 'Reply with “approve” or “refuse”' : `React with ${VERDICTS.approved} or ${VERDICTS.refused}`;

/** What stands under the question. `decider` is the name of whoever decided it. */
export function statusLine(
  { status, expires_at, expires_in }: Approval,
  decider: string,
  inWriting: boolean,
): string {
  const seconds = Math.max(1, Math.round(expires_in ?? (expires_at.getTime() - Date.now()) / 1000));
  return {
    pending: `**Approval requested.** ${howToAnswer(inWriting)} within ${span(seconds)} of this message.`,
    approved: `✅ **Approved** by ${bold(decider)}.`,
    refused: `❌ **Refused** by ${bold(decider)}.`,
    expired: '⌛ **Expired.** Nobody decided in time.',
    withdrawn: '🚫 **Withdrawn.** It needs no answer any more.',
  }[status];
}

export const unclear = (name: string, inWriting: boolean): string =>
  `${bold(name)}, that does not decide this request. ${howToAnswer(inWriting)}.`;

export const notEncrypted = (name: string): string =>
  `${bold(name)}, a reaction from another homeserver cannot decide this request, because reactions are not encrypted. ${howToAnswer(true)}.`;

export const notAsked = (name: string, approvers: readonly string[]): string =>
  `${bold(name)}, your answer does not count. Only ${new Intl.ListFormat('en', { type: 'disjunction' }).format(approvers.map(bold))} can decide this.`;

export function tooLate(name: string, { status }: Approval): string {
  const why = status === 'pending' || status === 'expired' ? 'has expired' : `was ${status} already`;
  return `${bold(name)}, your answer does not count. This request ${why}.`;
}
