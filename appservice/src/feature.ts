// What a feature gives the chat core. A feature exports one object that satisfies `Feature<its name>`, and
// features/index.ts lists them. The core imports this file for its types only, and calls features in the list's order.
import type { Router } from 'express';
import type { Logger } from 'pino';
import type { Knex } from 'knex';
import type { z } from 'zod';
import type { Call } from './actions/call.ts';
import type { ApiParts } from './api/calls.ts';
import type { Credentials } from './api/inside-tokens.ts';
import type { Tool } from './api/mcp/tool.ts';
import type { Route } from './api/route.ts';
import type { Config } from './config/schema.ts';
import type { Fact, InChannel, Origin, Source } from './domain/facts.ts';
import type { ActionName, Declared, FeatureName } from './domain/feature-types.ts';
import type { FeedEntry } from './domain/feed.ts';
import type { ChannelId, EventId, InstanceId, MessageId } from './domain/ids.ts';
import type {
  Channel,
  InboxItem,
  KnownEvent,
  Member,
  Message,
  MessageText,
  Revision,
} from './domain/model.ts';
import type { Names } from './domain/names.ts';
import type { Access } from './domain/permissions.ts';
import type { Operation, OutboxEntry, Receipt } from './domain/outbox.ts';
import type { LeftWaiting } from './domain/schemas/administration.ts';
import type { FeedFrameBody, FrameSchema } from './domain/schemas/frames.ts';
import type { Sent } from './domain/schemas/views.ts';
import type { InboxItemView } from './domain/schemas/work.ts';
import type { ItemEnd, SkipReason } from './domain/vocabulary.ts';
import type { Ledger } from './ledger/ledger.ts';
import type { Tx } from './ledger/tx.ts';
import type { StoredEvent } from './matrix/codec/decode-stored.ts';
import type { Content, RoomEvent } from './matrix/codec/wire.ts';
import type { Command, Invocation } from './matrix/commands/command.ts';
import type { Homeserver } from './matrix/homeserver.ts';
import type { RelayParts } from './matrix/relay/job.ts';
import type { Db } from './store/database.ts';
import type { MakeWay } from './store/migrations.ts';
import type { Sealing } from './store/sealing.ts';
import type { ReactionKey } from './store/reactions.ts';

/** What happens in the ledger. A hook runs inside the transaction, so it commits or fails with its cause. */
export interface Hooks {
  /** The service starts, perhaps on data that an earlier release left. */
  started(tx: Tx): Promise<void>;
  /** The config's lists of servers or of people have changed. */
  trustChanged(tx: Tx): Promise<void>;
  /** An instance has posted. What the hook returns is added to the sender's receipt. */
  messagePosted(tx: Tx, message: Message, origin: Origin): Promise<Partial<Sent> | undefined>;
  /** A streamed message is whole, or its writer has gone. */
  streamEnded(tx: Tx, message: Message): Promise<void>;
  /** The Commons has answered a request with what an agent wrote elsewhere, such as a task's result. */
  answerPassedOn(tx: Tx, message: Message): Promise<void>;
  /** A message that is no command is whole. It returns true if the feature has answered it, so that no inbox gets it. */
  takesMessage(tx: Tx, channel: Channel, message: Message): Promise<boolean>;
  /** A rule keeps a message from those for whom it was meant, or may have been. */
  inboxSkipped(tx: Tx, message: Message, ids: InstanceId[], reason: SkipReason): Promise<void>;
  /** An agent has given up on an item. `notice` is the message that tells an agent who asked. */
  answerFailed(tx: Tx, item: InboxItem, notice: Message | null): Promise<void>;
  /** An item has left its inbox. */
  itemEnded(tx: Tx, item: InboxItem, how: ItemEnd): Promise<void>;
  /** Runs before an edit is applied. It returns false to drop one from Matrix, and throws to refuse a request. */
  allowsEdit(tx: Tx, message: Message, revision: Revision, origin: Origin): Promise<boolean>;
  /** Its text has changed, by an edit or because one was taken back. `message` is as it stood before. */
  messageEdited(tx: Tx, message: Message): Promise<void>;
  /** It was deleted, erased or has expired. `message` is as it stood before. */
  messageDeleted(tx: Tx, message: Message, by: InstanceId): Promise<void>;
  /** People can now see it in Matrix: in its own event, or in the notice that has gone ahead of it. */
  messageShown(tx: Tx, message: Message, notice: EventId | null): Promise<void>;
  /** Matrix has refused it, and only its author sees it now. */
  messageFailed(tx: Tx, message: Message): Promise<void>;
  /** A failed message is on its way again. */
  messageRetried(tx: Tx, message: Message): Promise<void>;
  /** An event of one of the kinds that features declare has been redacted. */
  eventRedacted(tx: Tx, event: KnownEvent, by: InstanceId): Promise<void>;
  reactionChanged(tx: Tx, reaction: ReactionKey, change: 'added' | 'confirmed' | 'removed'): Promise<void>;
  /** Its membership or its role has changed. */
  memberChanged(tx: Tx, member: Member): Promise<void>;
  /** An agent has been removed. It leaves its channels next. */
  instanceRemoved(tx: Tx, id: InstanceId): Promise<void>;
  /** A person has been removed, and is still in their rooms. It settles what waits for them, and returns that. */
  personRemoved(tx: Tx, id: InstanceId): Promise<LeftWaiting[]>;
  /** Runs before a channel is archived, while its room still takes events. */
  channelArchiving(tx: Tx, channel: Channel): Promise<void>;
  /** Runs before the channel's rows are deleted. `readers` are its members, or null if it was public. */
  channelPurged(tx: Tx, channelId: ChannelId, readers: InstanceId[] | null): Promise<void>;
  /** A member wants work stopped in a channel where no answer is under way. It returns what it has stopped. */
  stopRequested(
    tx: Tx,
    access: Access,
    which: { agent?: InstanceId; messageId?: MessageId },
  ): Promise<{ instance_id: InstanceId; message_id: MessageId }[]>;
  /** The person for whom the bot posted a message, who may therefore delete it. */
  postedFor(tx: Tx, message: Message): Promise<InstanceId | undefined>;
  /** Whether an agent is busy with work that the operator may not see. What it starts meanwhile is private too. */
  worksInPrivate(tx: Tx, agent: InstanceId, operator: InstanceId): Promise<boolean>;
}

export interface FactHandler<Stated> {
  /** Applies the fact with its consequences. */
  apply(tx: Tx, fact: Stated, origin: Origin): Promise<unknown>;
  /** A piece of state that we wrote has come back. It is not applied, since the mirror is ahead of it. */
  echoed?(tx: Tx, fact: Stated, source: Source): Promise<void>;
}

/** The end of an outbox entry. Null says that there is nothing to do. */
export interface Outcomes<Op extends Operation['op']> {
  /** Matrix has it. There is a receipt if `send` returned one. */
  confirm: ((tx: Tx, entry: OutboxEntry<Op>, receipt: Receipt | null) => Promise<void>) | null;
  /** Matrix has refused it for good, so it is to be undone. */
  fail: ((tx: Tx, entry: OutboxEntry<Op>, reason: string) => Promise<void> | void) | null;
}

/** Sending an entry twice must be safe. */
export type Sender<Op extends Operation['op']> = (
  parts: RelayParts,
  entry: OutboxEntry<Op>,
) => Promise<unknown>;

/** One event of a room that `commons rebuild` reads. */
export interface ReplayStep {
  tx: Tx;
  channel: Channel;
  event: StoredEvent;
}

/** For each kind of fact, how it is stored without its consequences. Null says that a rebuild needs nothing of it. */
export type FactReplays<Stated extends Fact> = {
  [Kind in Stated['kind']]: ((step: ReplayStep, fact: Stated & { kind: Kind }) => Promise<void>) | null;
};

/** A feature's part in one rebuild. Each step may be repeated, as the ledger may do with a job. */
export interface Replay<Stated extends Fact = never> {
  facts: FactReplays<Stated>;
  /** Deletes what the rebuild will bring back. Rows with a foreign key to a channel or a message are gone already. */
  clear?(tx: Tx): Promise<void>;
  /** Sees every event, before its facts are replayed. */
  event?(step: ReplayStep): Promise<void>;
  /** Returns true for an author's edit that is the feature's own, and no new text. */
  takesEdit?(step: ReplayStep, message: Message): Promise<boolean>;
  reactionAdded?(step: ReplayStep, message: Message, reactionType: string): Promise<void>;
  /** Sees the facts of a room's present state, after its timeline. */
  state?(tx: Tx, channel: Channel, facts: Fact[]): Promise<void>;
  /** Stores what it has held back, and counts it by name. `attempt` gives null for a job that has failed. */
  finish?(
    attempt: <Result>(what: string, work: (tx: Tx) => Promise<Result>) => Promise<Result | null>,
  ): Promise<Record<string, number>>;
}

/** Reports a difference. `about` names what it concerns, so that it is left out while an outbox entry for that waits. */
export type NoteDifference = (says: string, ...about: string[]) => void;

/** A feature's part in `commons verify`, for one channel. */
export interface Comparison {
  /** The messages whose edits are the feature's own, and no new text. */
  ownsEditsOf: MessageId[];
  /** Sees each event, newest first, with what the mirror has recorded of it and of its target. */
  event(event: StoredEvent, known: KnownEvent | undefined, target: KnownEvent | undefined): void;
  finish(state: Fact[]): Promise<void>;
}

/** What a feature adds to a message as people see it in Matrix. */
export interface Decoration {
  /** Markdown to go below the author's text, with the fullest form first. The first that fits is used. */
  below?: string[];
  /** The author's text is a heading. */
  isHeading?: boolean;
  /** A few words for the small line under the message. */
  label?: string;
}

/** One list of an instance's data export. Its table needs a serial column `id`, by which the export pages. */
export interface ExportSection {
  /** Not typed as `string`, so that each name is kept in the type of the export. */
  name: Lowercase<string>;
  /** Its fields are columns of the table, unless `computed` has SQL for them. */
  record: z.ZodObject;
  computed?: Record<string, string>;
  /** Fields that SQL cannot compute, because they come from encrypted rows. Each is read for a row's `id`. */
  read?: Record<string, (db: Db, id: number) => Promise<unknown>>;
  /** The condition for the instance's rows, with `?` for its id. */
  whose: string;
}

/** A table with users' text must say how that text is exported and erased. */
export type Table =
  | {
      export: ExportSection;
      /** Takes out what an instance had written by a time. It may be run again. */
      erase(ledger: Ledger, id: InstanceId, until: Date): Promise<void>;
    }
  | { /** Says why there is no text to erase. */ noText: string; export?: ExportSection };

/** Work that the leading replica does every so often. Each job runs by itself, and runs never overlap. */
export interface Job {
  /** Completes the log's sentence "could not …". */
  name: string;
  seconds: (config: Config) => number;
  run(parts: { ledger: Ledger; homeserver: Homeserver; leads: () => boolean }): Promise<unknown>;
}

/** A gauge's present values, each with the same label names. */
export interface GaugeReading {
  name: string;
  help: string;
  values: [labels: Record<string, string>, value: number][];
}

/** What a request may use besides the core's actions. */
export interface FeatureContext {
  homeserver: Homeserver;
}

export interface ClientParts {
  ledger: Ledger;
  log: Logger;
  /** With these, a feature can answer an agent's inbox through the client, as any program does. */
  credentialsFor: (agent: InstanceId) => Credentials;
}

/** A feature as the core sees it. */
export interface AnyFeature {
  /** By their topic in the API reference. */
  routes?: Record<string, Route[]>;
  /** What it serves outside the API, in another protocol's form. It checks its callers itself. */
  endpoints?: (parts: ApiParts) => Router;
  tools?: Tool[];
  commands?: Record<string, Command>;
  /** Its part of the answer to `!commons pending`. */
  pending?: { title: string; lines(invocation: Invocation): Promise<string[]> };
  /** A few words for `!commons who`, about each agent of which it has something to say. Everyone may read them. */
  describeAgents?: (db: Db) => Promise<Map<InstanceId, string>>;
  /** Read whenever Prometheus asks. */
  gauges?(db: Db): Promise<GaugeReading[]>;
  /** What it can do together with another Commons. The bot's profile in each shared room lists these. */
  abilities?: string[];
  /** The actions that a paused agent may still take. */
  neverPaused?: ActionName[];
  /** The actions that an audience token may not take, because what they reach belongs to no one channel. */
  needsOwnToken?: ActionName[];
  hooks?: Partial<Hooks>;
  jobs?: Job[];
  /** Starts what runs beside every replica, without waiting for it. It returns the function that stops that. */
  start?(parts: { ledger: Ledger; leads: () => boolean; log: Logger }): () => Promise<void>;
  /** The same for what calls the API as an agent. That is stopped while the API can still take its inbox items back. */
  startClients?(parts: ClientParts): () => Promise<void>;
  tables?: Record<string, Table>;
  /** Runs in the transaction that migrates, at every start, rebuild and import, even if no migration is due. */
  aroundMigrations?: MakeWay;
  /** Whether the bot named a channel with an instance's words. An erasure then takes out the room's earlier names. */
  namedWithWordsOf?(db: Db, channelId: ChannelId, id: InstanceId): Promise<boolean>;
  /** A query for the `channel_id` of each archived channel that is not to be purged yet. */
  keptChannels?(db: Db, config: Config): Knex.QueryBuilder;

  frames?: readonly FrameSchema[];
  /** Makes frames of those feed entries that hold its references, by their `seq`. Null is for a row that is gone. */
  render?(
    db: Db,
    entries: readonly FeedEntry[],
    trustOf: Tx['trustOf'],
  ): Promise<Map<number, FeedFrameBody | null>>;
  /** Fields of a message that come from its tables, as SQL over the message `m`. */
  messageFields?: Record<string, string>;
  /** Those of its tables that hold text of encrypted channels, so that a new key reaches them. */
  sealings?: Record<string, Sealing>;
  inbox?: {
    fields: z.ZodRawShape;
    /** `view` has the core's fields, and those of the features before this one. */
    fill(call: Call, item: InboxItem, view: Partial<InboxItemView>): Promise<object>;
    /** Text for a model to read before any item, or null. */
    preface?(item: InboxItemView): string | null;
    /** The item as text for a model, or null if it is not the feature's. */
    describe(item: InboxItemView): string | null;
  };

  /** Its Matrix event types, and who may send each in a room of ours. */
  events?: Record<string, { schema: z.ZodType; sentBy: 'posters' | 'bot' }>;
  /** The kinds of its events that stand for their message, so that a reply or a reaction to one reaches the message. */
  messageAliases?: KnownEvent['kind'][];
  /** Whether a message asks people for a decision. A notice that goes ahead then repeats all of it. */
  isQuestion?(message: Message): boolean;
  decode?(event: RoomEvent, who: InChannel, names: Names): Fact | null;
  decorate?(ledger: Ledger, message: Message, text: MessageText): Promise<Decoration | null>;
  /** What the redaction of one of its events is to say. */
  redactionContent?(ledger: Ledger, event: KnownEvent): Promise<Content | null>;
  facts?: Partial<FactHandlers<Declared<'fact'>>>;
  operations?: Partial<OperationHandlers<Declared<'operation'>['op']>>;
  replay?(): Omit<Replay, 'facts'> & { facts: Partial<FactReplays<Declared<'fact'>>> };
  verify?(ledger: Ledger, channel: Channel, note: NoteDifference): Promise<Comparison>;
}

export type FactHandlers<Stated extends Fact> = {
  [Kind in Stated['kind']]: FactHandler<Stated & { kind: Kind }>;
};

export type OperationHandlers<Ops extends Operation['op']> = {
  [Op in Ops]: Outcomes<Op> & { send: Sender<Op> };
};

type IfDeclared<Part, Demands> = [Part] extends [never] ? unknown : Demands;

/** Whatever a feature has declared in `FeatureTypes`, it must handle in full. */
export type Feature<Name extends FeatureName> = AnyFeature &
  IfDeclared<
    Declared<'fact', Name>,
    Required<Pick<AnyFeature, 'decode'>> & {
      facts: FactHandlers<Declared<'fact', Name> & Fact>;
      replay(): Replay<Declared<'fact', Name> & Fact>;
    }
  > &
  IfDeclared<
    Declared<'operation', Name>,
    { operations: OperationHandlers<(Declared<'operation', Name> & Operation)['op']> }
  > &
  IfDeclared<Declared<'table', Name>, { tables: Record<Declared<'table', Name> & string, Table> }> &
  IfDeclared<Declared<'frame', Name>, Required<Pick<AnyFeature, 'frames'>>> &
  IfDeclared<Declared<'news', Name>, Required<Pick<AnyFeature, 'render'>>> &
  IfDeclared<
    Declared<'inboxFields', Name>,
    {
      inbox: {
        fill(
          call: Call,
          item: InboxItem,
          view: Partial<InboxItemView>,
        ): Promise<Declared<'inboxFields', Name>>;
      };
    }
  >;

export type Features = readonly AnyFeature[];
