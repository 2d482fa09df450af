// Compares a room's messages with the mirror's, newest first, so that edits and reactions come before their target.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { isOutsider } from '../../domain/allowed-people.ts';
import type { MessageEdited, MessagePosted } from '../../domain/facts.ts';
import { type EventId, type MessageId, messageIdOf, SYSTEM } from '../../domain/ids.ts';
import type { KnownEvent } from '../../domain/model.ts';
import { isPeerOwner } from '../../domain/permissions.ts';
import type { MessageInFull } from '../../domain/present.ts';
import { hasExpired } from '../../domain/retention.ts';
import type { Metadata } from '../../domain/schemas/metadata.ts';
import { textWithoutPoll } from '../../domain/sent-as.ts';
import type { Comparison, NoteDifference } from '../../feature.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { aliasKinds } from '../../ledger/lookups.ts';
import type { StoredEvent } from '../../matrix/codec/decode-stored.ts';
import type { JoinedChannel } from '../../matrix/history-walk.ts';
import { knownAmong } from '../../store/events.ts';
import { messagesInFull } from '../../store/history.ts';
import { messagesOwedBy } from './store.ts';

type Edit = MessageEdited & { at: number; eventId: EventId };

/** Whom it addresses is rewritten on the way in and on the way out. */
const comparable = ({ addressed_to: _, ...rest }: Metadata) => rest;

const pointer = z.object({ eventId: z.string() });

/** An event's own id, and then those that its facts point at. */
const targetsOf = ({ source, facts }: StoredEvent): EventId[] => [
  source.eventId,
  ...facts.flatMap((fact) =>
    Object.values(fact).flatMap((value) => pointer.safeParse(value).data?.eventId ?? []),
  ),
];

export class MessageComparison {
  readonly #ledger: Ledger;
  readonly #channel: JoinedChannel;
  readonly #features: Comparison[];
  /** The messages whose edits are a feature's own. */
  readonly #unedited: Set<MessageId>;
  readonly #note: NoteDifference;
  /** Both hold only what waits for an older event. Of the edits, each sender's latest. */
  readonly #edits = new Map<EventId, Map<string, Edit>>();
  readonly #reactions = new Map<MessageId, Map<string, EventId>>();
  /** Reactions that did not follow their message. They may be on a notice that went ahead of it. */
  readonly #unfound: { id: MessageId; reaction: string }[] = [];
  /** The rows that Matrix has shown. */
  readonly #seen = new Set<number>();

  constructor(ledger: Ledger, channel: JoinedChannel, features: Comparison[], note: NoteDifference) {
    this.#ledger = ledger;
    this.#channel = channel;
    this.#features = features;
    this.#unedited = new Set(features.flatMap((feature) => feature.ownsEditsOf));
    this.#note = note;
  }

  async take(page: StoredEvent[]): Promise<void> {
    const { db, names } = this.#ledger;
    const events = await knownAmong(db, this.#channel.room_id, page.flatMap(targetsOf));
    const known = new Map<EventId, KnownEvent>(events.map((event) => [event.event_id, event]));
    const idOf = ({ source, sender }: StoredEvent, { nonce }: MessagePosted) =>
      known.get(source.eventId)?.message_id ?? messageIdOf(names.matrixId(sender), nonce ?? source.eventId);
    const ids = page.flatMap((event) =>
      event.facts.flatMap((fact) => (fact.kind === 'message_posted' ? [idOf(event, fact)] : [])),
    );
    const rows = new Map<MessageId, MessageInFull>(
      (await messagesInFull(db, ids)).map((row) => [row.message_id, row]),
    );

    for (const event of page) {
      const { eventId, at } = event.source;
      const [fact] = event.facts;
      const [, targetId] = targetsOf(event);
      const target = targetId === undefined ? undefined : known.get(targetId);
      if (isOutsider(this.#ledger, event.sender) && !known.get(eventId)?.message_id) continue;
      if (known.get(eventId)?.kind === 'refused') continue;
      for (const feature of this.#features) feature.event(event, known.get(eventId), target);
      if (event.redacted) this.#edits.delete(eventId);
      else if (fact?.kind === 'message_posted') this.#compare(event, fact, idOf(event, fact), rows, target);
      else if (fact?.kind === 'message_edited' && targetId !== undefined)
        this.#keepEdit(targetId, { ...fact, at, eventId });
      else if (
        fact?.kind === 'reaction_added' &&
        fact.by !== SYSTEM &&
        !isPeerOwner(this.#channel, fact.by)
      ) {
        if (!target?.message_id || !['message', ...aliasKinds(this.#ledger)].includes(target.kind)) continue;
        const all = this.#reactions.get(target.message_id) ?? new Map<string, EventId>();
        this.#reactions.set(
          target.message_id,
          all.set(`${fact.by}'s ${JSON.stringify(fact.reactionType)}`, eventId),
        );
      }
    }
  }

  /** Once the whole room has been taken. */
  async findExtras(): Promise<void> {
    for (const { id, reaction } of this.#unfound)
      if (!this.#reactions.get(id)?.has(reaction))
        this.#note(`${reaction} on message ${id} is not in Matrix`, id);
    for (let after: number | undefined = 0; after !== undefined;) {
      const owed = await messagesOwedBy(this.#ledger.db, this.#channel, after);
      for (const { id, message_id, sender_id } of owed)
        if (!this.#seen.has(id))
          this.#note(`message ${message_id} of ${sender_id} is not in Matrix`, message_id);
      after = owed.at(-1)?.id;
    }
  }

  #keepEdit(target: EventId, edit: Edit): void {
    const all = this.#edits.get(target) ?? new Map<string, Edit>();
    const kept = all.get(edit.by);
    if (!kept || edit.at > kept.at || (edit.at === kept.at && edit.eventId > kept.eventId))
      all.set(edit.by, edit);
    this.#edits.set(target, all);
  }

  #compare(
    { source }: StoredEvent,
    fact: MessagePosted,
    id: MessageId,
    rows: Map<MessageId, MessageInFull>,
    parent: KnownEvent | undefined,
  ): void {
    const { room_is_ours, linked_at, created_at, channel_id } = this.#channel;
    const edit = this.#unedited.has(id) ? undefined : this.#edits.get(source.eventId)?.get(fact.by);
    const reactions = this.#reactions.get(id) ?? new Map<string, EventId>();
    this.#edits.delete(source.eventId);
    this.#reactions.delete(id);
    const row = rows.get(id);
    if (!row) {
      if (hasExpired(this.#channel, fact.sentAt ?? source.at)) return;
      // Only so much of the past of someone else's room is taken in.
      if (room_is_ours || source.at >= (linked_at ?? created_at).getTime())
        this.#note(
          `message ${id} of ${fact.by} (${source.eventId}) is not in the mirror`,
          id,
          source.eventId,
        );
      return;
    }
    this.#seen.add(row.id);
    const isGrowing = row.stream === 'open';
    const same = {
      text:
        isGrowing || textWithoutPoll(fact.metadata) !== undefined || row.content === (edit ?? fact).content,
      metadata: isDeepStrictEqual(comparable(row.metadata), comparable(edit?.metadata ?? fact.metadata)),
      sender: row.sender_id === fact.by,
      channel: row.channel_id === channel_id,
      type: row.message_type === fact.messageType,
      file: row.attachment?.mxc === fact.attachment?.mxc,
      parent: !parent?.message_id || parent.kind !== 'message' || row.parent_message_id === parent.message_id,
      delivery: row.delivery === 'delivered',
    };
    const differing = Object.entries(same).flatMap(([aspect, isSame]) => (isSame ? [] : [aspect]));
    if (differing.length > 0)
      this.#note(`message ${id} differs in its ${differing.join(' and ')}`, id, edit?.eventId ?? id);

    for (const { reaction_type, reacted_by } of row.reactions) {
      for (const by of reacted_by) {
        const reaction = `${by}'s ${JSON.stringify(reaction_type)}`;
        if (!reactions.delete(reaction)) this.#unfound.push({ id, reaction });
      }
    }
    for (const [reaction, eventId] of reactions)
      this.#note(`${reaction} on message ${id} is not in the mirror`, id, eventId);
  }
}
