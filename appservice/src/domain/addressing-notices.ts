// What a person is told when their message does not reach whom they meant.
import { bold, list } from './announcements.ts';
import { quoted } from './errors.ts';
import { isVirtual, serverOf } from './ids.ts';
import { code, literal } from './markdown.ts';
import type { Mentionable } from './mentions.ts';
import { foldName } from './spelling.ts';

export interface MissedName {
  why: 'shared' | 'absent' | 'misspelt';
  typed: string;
  who: Mentionable[];
}

const MOST_CHOICES = 8;

/** What to type for someone. That is their name, unless one of the others has it too. */
export function handleAmong(one: Mentionable, all: readonly Mentionable[]): string {
  const namesakes = all.filter(
    (other) => other.instanceId !== one.instanceId && foldName(other.name) === foldName(one.name),
  );
  if (namesakes.length === 0) return one.name;
  // For a reader on another server, a bare id would mean their own server's namesake.
  const areAllHere = namesakes.every(({ matrixId }) => serverOf(matrixId) === serverOf(one.matrixId));
  return areAllHere && isVirtual(one.instanceId) && all.every(({ name }) => name !== one.instanceId)
    ? one.instanceId
    : one.matrixId;
}

/** "A, B or C", each as it is to be typed. */
export function choices(who: readonly Mentionable[], written: (handle: string) => string): string {
  const shown = who.slice(0, MOST_CHOICES).map((one) => written(handleAmong(one, who)));
  const more = who.length > MOST_CHOICES ? [`one of ${who.length - MOST_CHOICES} others`] : [];
  return new Intl.ListFormat('en', { type: 'disjunction' }).format([...shown, ...more]);
}

const asMention = (handle: string) => code(`@${handle.replace(/^@/, '')}`);

export function missedName({ why, typed, who }: MissedName, isDirect: boolean): string {
  const name = literal(quoted(typed));
  if (why === 'misspelt') return `Nobody here is called ${name}. Did you mean ${choices(who, asMention)}?`;
  if (why === 'shared' && !who.some((one) => one.absent))
    return `Several here are called ${name}, so none of them was told. Write ${choices(who, asMention)}.`;
  const command = choices(who, (handle) => code(`!commons ${isDirect ? 'dm' : 'invite'} ${handle}`));
  const absence =
    why === 'absent' ? `${bold(typed)} is not in this room` : `Nobody in this room is called ${name}`;
  return isDirect
    ? `${absence}. To open a chat with them, send ${command}.`
    : `${absence}. To bring them in, send ${command}, and then ask again.`;
}

export const hasLeft = (agent: string): string =>
  `${bold(agent)} is no longer in this room, so it will not see this.`;

export const noLongerAlone = (agent: string): string =>
  `Someone else has joined, so ${bold(agent)} now answers only when it is mentioned or replied to.`;

export const aloneAgain = (agent: string): string =>
  `You are alone with ${bold(agent)} again, so it answers every message.`;

export const COMMAND_NOT_RUN_AGAIN =
  'That command was carried out before your edit, so it is not run again. Send the change as a new message.';

export const EDIT_NOT_ANSWERED =
  'Only an edit of your latest message is answered. To have this one answered, send it again.';

export const serverAway = (server: string, names: readonly string[]): string =>
  `The server ${literal(server)} cannot be reached, so your message waits for ${list(names.map(bold))} until it is back.`;

export const notTrusted = (agent: string, own: string, theirs: string): string =>
  `${bold(agent)} will not see this: it takes messages only from servers that ${literal(own)} trusts. ` +
  `Its operator can change that with ${code(`commons federation trust ${theirs}`)}.`;

export const ONLY_POSTS = 'A webhook only posts in its own channel, and reads nothing.';
