// What a replica holds in memory of every message that can be found. Each message has a slot, numbered from 0.
import { isCommand } from '../../domain/commands.ts';
import { type ChannelId, type InstanceId, SYSTEM } from '../../domain/ids.ts';
import { flagsOf, searchedText, stemsOf } from '../../domain/words.ts';
import { Column, integers, NONE } from './column.ts';
import type { IndexedMessage, Row, Scope, SearchedChannel } from './store.ts';
import type { VectorIndex } from './vector-index.ts';
import { WordIndex } from './word-index.ts';

const [GONE, FINDABLE, DIRECT, EMBEDDABLE, ROUTINE, HAS_READERS, WORLD_READABLE] = [0, 1, 2, 4, 8, 16, 32];

const COMINGS_AND_GOINGS = new Set<unknown>(['emergence', 'welcome', 'world_entered', 'world_left']);

/**
 * Only a search by words finds these. An earlier search in chat would be the best match of a later one, and the bot's
 * greetings have no subject, so the model finds them a little like anything.
 */
const isRoutine = ({ content, sender_id, metadata }: IndexedMessage): boolean =>
  isCommand(content) || (sender_id === SYSTEM && COMINGS_AND_GOINGS.has(metadata.event_type));

/** What a filter asks for is indexed like a word. No real word has a colon. */
type Label = 'flag' | 'type' | 'tag' | 'context' | 'phase' | 'marker' | 'to' | 'hidden' | 'reader';
export const label = (kind: Label, value: string | number): string => `${kind}:${value}`;

function labelsOf(
  { message_type, metadata, mentions, hidden_for, readers }: IndexedMessage,
  text: string,
): string[] {
  const { tags, context, consciousness_state, addressed_to } = metadata;
  return [
    label('type', message_type),
    ...flagsOf(text).map((stem) => label('flag', stem)),
    ...(tags ?? []).map((tag) => label('tag', tag)),
    ...(context ? [label('context', context)] : []),
    ...(consciousness_state?.phase ? [label('phase', consciousness_state.phase)] : []),
    ...(consciousness_state?.markers ?? []).map((marker) => label('marker', marker)),
    ...[...mentions, ...(addressed_to ?? [])].map((id) => label('to', id)),
    ...hidden_for.map((id) => label('hidden', id)),
    ...(readers ?? []).map((id) => label('reader', id)),
  ];
}

function numberOf<Name>(numbers: Map<Name, number>, name: Name): number {
  if (!numbers.has(name)) numbers.set(name, numbers.size);
  return numbers.get(name) ?? NONE;
}

export class MessageIndex {
  readonly words = new WordIndex();
  vectors: VectorIndex | null = null;
  /** The highest row number that it has held. */
  newest: Row = 0;
  readonly #slots = new Map<Row, number>();
  readonly #channelNumbers = new Map<ChannelId, number>();
  readonly #senderNumbers = new Map<InstanceId, number>();
  readonly #lastInChannel = new Map<ChannelId, number>();
  /** The vectors in which no message was missing, until one is added. It spares an idle service the look. */
  #complete: VectorIndex | null = null;
  // For each slot:
  readonly rows = new Column<Float64Array>(Float64Array);
  /** In words. */
  readonly lengths = integers();
  /** The slot of the message before it in its channel. */
  readonly previous = integers();
  readonly #states = integers();
  readonly #channels = integers();
  readonly #senders = integers();
  readonly #texts = integers();
  readonly #times = new Column<Float64Array>(Float64Array);

  /** Whether most of its memory holds what has been edited or deleted since. */
  get isWasteful(): boolean {
    const [words, vectors] = [this.words.size, this.vectors?.size ?? { live: 0, dead: 0 }];
    return words.dead > words.live + 1_000_000 || vectors.dead > vectors.live + 10_000;
  }

  /** Adds a message, or replaces it. It is then without vectors. */
  put(message: IndexedMessage): void {
    this.remove(message.id);
    this.#complete = null;
    const slot = this.#slots.get(message.id) ?? this.#newSlot(message);
    const text = searchedText(message);
    const stems = stemsOf(text);
    const routine = isRoutine(message);
    const embeddable = !routine && message.stream !== 'open' && text.trim() !== '';
    this.#states.set(
      slot,
      FINDABLE |
        (message.direct ? DIRECT : 0) |
        (embeddable ? EMBEDDABLE : 0) |
        (routine ? ROUTINE : 0) |
        (message.readers ? HAS_READERS : 0) |
        (message.world_readable ? WORLD_READABLE : 0),
    );
    this.#channels.set(slot, numberOf(this.#channelNumbers, message.channel_id));
    this.#senders.set(slot, numberOf(this.#senderNumbers, message.sender_id));
    this.#times.set(slot, message.time);
    this.lengths.set(slot, stems.length);
    this.#texts.set(slot, this.words.add(slot, stems.concat(labelsOf(message, text))));
  }

  remove(row: Row): void {
    const slot = this.#findableSlot(row);
    if (slot === undefined) return;
    this.#states.set(slot, GONE);
    this.words.remove(this.#texts.at(slot));
    this.vectors?.remove(slot);
  }

  putVectors(row: Row, encoded: string): void {
    const slot = this.#findableSlot(row);
    if (slot !== undefined) this.vectors?.put(slot, encoded);
  }

  /** The newest messages that lack vectors, apart from some. */
  waiting(limit: number, except: ReadonlySet<Row>): Row[] {
    const found: Row[] = [];
    if (this.#complete === this.vectors) return found;
    for (let slot = this.rows.length - 1; slot >= 0 && found.length < limit; slot--)
      if (this.#isWaiting(slot) && !except.has(this.rows.at(slot))) found.push(this.rows.at(slot));
    if (found.length === 0 && except.size === 0) this.#complete = this.vectors;
    return found;
  }

  /** A flag for each slot: whether it has a phrase. */
  having(phrase: readonly string[]): Uint8Array {
    const flags = new Uint8Array(this.rows.length);
    for (const slot of this.words.ownersOf(phrase)) if (slot !== NONE) flags[slot] = 1;
    return flags;
  }

  /** A flag for each slot: whether one of these sent it. */
  sentBy(ids: readonly InstanceId[]): Uint8Array {
    const isNamed = new Uint8Array(this.#senderNumbers.size);
    for (const id of ids) isNamed[this.#senderNumbers.get(id) ?? NONE] = 1;
    const flags = new Uint8Array(this.rows.length);
    const senders = this.#senders.values;
    for (let slot = 0; slot < flags.length; slot++) flags[slot] = isNamed[senders[slot] ?? 0] ?? 0;
    return flags;
  }

  /** Those who have sent anything in some channels. */
  sendersIn(channels: SearchedChannel[]): Set<InstanceId> {
    const allowed = this.#allowedStates(channels);
    const hasSent = new Uint8Array(this.#senderNumbers.size);
    const [numbers, senders] = [this.#channels.values, this.#senders.values];
    for (let slot = 0; slot < this.rows.length; slot++)
      if (allowed[numbers[slot] ?? 0]) hasSent[senders[slot] ?? 0] = 1;
    return new Set(this.#senderNumbers.entries().flatMap(([id, number]) => (hasSent[number] ? [id] : [])));
  }

  /** A flag for each slot in the scope, and how many of the reader's messages lack vectors, whatever the filters. */
  choose({ reader, channels, request, newest }: Scope): { chosen: Uint8Array; unindexed: number } {
    const { from, type, tag, context, phase, marker, addressed_to, before, after, match } = request;
    const allowed = this.#allowedStates(channels);
    const hidden = this.having([label('hidden', reader)]);
    const listed = this.having([label('reader', reader)]);
    const unwanted = match === 'meaning' ? ROUTINE : 0;
    const [earliest, latest] = [after?.getTime() ?? -Infinity, before?.getTime() ?? Infinity];
    const [states, numbers] = [this.#states.values, this.#channels.values];
    const [times, rows] = [this.#times.values, this.rows.values];
    const chosen = new Uint8Array(this.rows.length);
    let unindexed = 0;
    for (let slot = 0; slot < chosen.length; slot++) {
      const state = states[slot] ?? GONE;
      const needed = state & DIRECT ? DIRECT : state & (FINDABLE | WORLD_READABLE);
      if (state & HAS_READERS && !listed[slot]) continue;
      if (state === GONE || !((allowed[numbers[slot] ?? 0] ?? 0) & needed) || hidden[slot]) continue;
      if (this.#isWaiting(slot)) unindexed++;
      const time = times[slot] ?? 0;
      if (!(state & unwanted) && time > earliest && time < latest && (rows[slot] ?? 0) <= newest)
        chosen[slot] = 1;
    }

    if (from) narrow(chosen, this.sentBy([from]));
    for (const [kind, value] of Object.entries({ type, tag, context, phase, marker, to: addressed_to }))
      if (value) narrow(chosen, this.having([label(kind as Label, value)]));
    return { chosen, unindexed };
  }

  #allowedStates(channels: SearchedChannel[]): Uint8Array {
    const allowed = new Uint8Array(this.#channelNumbers.size);
    for (const { channel_id, is_side, is_peeking } of channels)
      allowed[this.#channelNumbers.get(channel_id) ?? NONE] = is_peeking
        ? WORLD_READABLE
        : FINDABLE | (is_side ? DIRECT : 0);
    return allowed;
  }

  #isWaiting(slot: number): boolean {
    return (this.#states.at(slot) & EMBEDDABLE) !== 0 && !this.vectors?.has(slot);
  }

  #findableSlot(row: Row): number | undefined {
    const slot = this.#slots.get(row);
    return slot === undefined || this.#states.at(slot) === GONE ? undefined : slot;
  }

  #newSlot({ id, channel_id }: IndexedMessage): number {
    const slot = this.rows.push(id);
    this.#slots.set(id, slot);
    this.newest = Math.max(this.newest, id);
    this.previous.push(this.#lastInChannel.get(channel_id) ?? NONE);
    this.#lastInChannel.set(channel_id, slot);
    for (const column of [
      this.#states,
      this.#channels,
      this.#senders,
      this.#texts,
      this.#times,
      this.lengths,
    ])
      column.push(0);
    return slot;
  }
}

/** Leaves set only the flags that the other has too. */
export function narrow(flags: Uint8Array, other: Uint8Array): void {
  for (let slot = 0; slot < flags.length; slot++) if (!other[slot]) flags[slot] = 0;
}
