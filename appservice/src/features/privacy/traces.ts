// Which of a room's events an erasure takes out.
import { bold } from '../../domain/announcements.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import { literal } from '../../domain/markdown.ts';
import type { MessageText } from '../../domain/model.ts';
import type { Names } from '../../domain/names.ts';
import { decode, type Decoding } from '../../matrix/codec/decode.ts';
import { digestSummary } from '../../matrix/codec/schemas.ts';
import { KEY, type RoomEvent, TYPE } from '../../matrix/codec/wire.ts';
import type { Erasure } from './schemas.ts';

/** The name that an event shows them under, if it is one of their membership. */
export function nameIn({ type, state_key, content }: RoomEvent, user: string): string | null {
  const { displayname: name } = content;
  return type === 'm.room.member' && state_key === user && typeof name === 'string' && name.trim()
    ? name
    : null;
}

const hasWord = (text: string, word: string): boolean =>
  new RegExp(
    `(?<![\\p{L}\\p{N}])${word.replace(/[$()*+./?[\\\]^{|}]/g, '\\$&')}(?![\\p{L}\\p{N}])`,
    'u',
  ).test(text);

/** State that they set for the room, such as its topic, is the room's. Only what describes them goes. */
function isTheirState(event: RoomEvent, { instance_id: id, progress }: Erasure, names: Names): boolean {
  const { type, content, state_key: key, sender } = event;
  if (type === 'm.room.name')
    return (
      sender === names.matrixId(SYSTEM) && progress.names.some((name) => content.name === `${name}'s room`)
    );
  if (key !== names.matrixId(id)) return false;
  // The default name that replaced an agent's own is kept, because a rebuild needs it.
  if (type === 'm.room.member')
    return (
      content.displayname !== id && ['displayname', 'avatar_url', 'reason'].some((field) => field in content)
    );
  return (
    type === TYPE.state || (type === TYPE.instance && !(content.name === id && content.metadata === '{}'))
  );
}

/** What an aside cannot say of itself, since it holds no ids. */
export interface AsideContext {
  /** It answers a message of theirs, which it may quote. */
  answersThem: boolean;
  /** The names of the room's other members. */
  othersNames: string[];
}

/** Whether an event that the Commons sent is about the erased instance. */
function isOurEventAbout(
  event: RoomEvent,
  erasure: Erasure,
  decoding: Decoding,
  aside: AsideContext,
): boolean {
  const { names } = decoding;
  const { content } = event;
  const user = names.matrixId(erasure.instance_id);
  if (content[KEY.aside] === true) {
    const digest = digestSummary.safeParse(content[KEY.digest]).data;
    if (digest) return digest.senders.includes(user) && event.origin_server_ts <= erasure.progress.until;
    if (aside.answersThem && event.origin_server_ts <= erasure.progress.until) return true;
    const { names: theirs } = erasure.progress;
    // "Ada" is also a word of "Ada King", so the names that are somebody else's are taken out first.
    const text = aside.othersNames
      .filter((other) => theirs.some((name) => hasWord(other, name)))
      .reduce((rest, other) => rest.replaceAll(literal(other), ' '), String(content.body));
    return (
      hasWord(String(content.body), literal(user)) || theirs.some((name) => hasWord(text, literal(name)))
    );
  }
  if (event.sender !== names.matrixId(SYSTEM)) return false;
  if (event.type !== 'm.room.message') return JSON.stringify(content).includes(JSON.stringify(user));
  return decode(event, '', decoding).facts.some(
    (fact) =>
      (fact.kind === 'message_posted' || fact.kind === 'message_edited') &&
      isAbout({ content: fact.content, metadata: fact.metadata ?? {} }, erasure, names),
  );
}

export function isTrace(
  event: RoomEvent,
  erasure: Erasure,
  decoding: Decoding,
  aside: AsideContext,
): boolean {
  const { names } = decoding;
  if (event.unsigned.redacted_because) return false;
  const isPast = event.origin_server_ts <= erasure.progress.until;
  if (event.state_key !== undefined) return isPast && isTheirState(event, erasure, names);
  const sender = names.instanceId(event.sender);
  if (sender !== erasure.instance_id)
    return isVirtual(sender) && isOurEventAbout(event, erasure, decoding, aside);
  return isPast && (event.type !== 'm.room.redaction' || Boolean(event.content.reason));
}

/** Whether a notice of the bot's is about them. One of release 0.1.0 may have no id, and has only their name in bold. */
export function isAbout(
  { content, metadata }: Pick<MessageText, 'content' | 'metadata'>,
  { instance_id: id, progress }: Erasure,
  names: Names,
): boolean {
  if (Array.isArray(metadata.named)) return metadata.named.includes(id);
  if (metadata.instance_id !== undefined) return metadata.instance_id === id;
  if (metadata.event_type === 'welcome')
    return metadata.addressed_to?.map((one) => names.canonical(one))[0] === id;
  // A pattern's name and a step's title are in bold as well, and anyone can call themselves after one.
  if (metadata.pattern_proposal ?? metadata.pattern_id) return false;
  const text = content.replaceAll(/step \d+, \*\*/g, '');
  return progress.names.some((name) =>
    [name, names.shown(id, name)].some((form) => text.includes(bold(form))),
  );
}

/** A channel's name with theirs replaced, if it is one that the Commons made from theirs. */
export function renamed(channelName: string, name: string, replacement: string): string {
  if (channelName === `${name}'s room`) return `${replacement}'s room`;
  if (channelName.startsWith(`${name} and `)) return replacement + channelName.slice(name.length);
  return channelName.endsWith(` and ${name}`)
    ? channelName.slice(0, -name.length) + replacement
    : channelName;
}
