import { randomUUID } from 'node:crypto';
import type { Config } from '../config/schema.ts';
import { CommonsError } from '../domain/errors.ts';
import { memberKey } from '../domain/facts.ts';
import type { FeedEntry, News } from '../domain/feed.ts';
import { type ChannelId, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Names } from '../domain/names.ts';
import { laneTo, type Operation, type Relayed } from '../domain/outbox.ts';
import type { SignalFrame } from '../domain/schemas/frames.ts';
import type { Trust } from '../domain/trust.ts';
import type { Features, Hooks } from '../feature.ts';
import type { AuditEntry } from '../store/audit.ts';
import type { Db } from '../store/database.ts';
import { insertEntry, pendingFor } from '../store/outbox.ts';
import type { Health } from './health.ts';
import { defer } from './deferred-rooms.ts';
import type { OutboxLimits } from './outbox-limits.ts';

/** The operations that only their own sender can perform in Matrix. */
const IN_PERSON: Operation['op'][] = ['message', 'edit', 'reaction', 'redact'];

type HookDetails<Name extends keyof Hooks> =
  Parameters<Hooks[Name]> extends [Tx, ...infer Rest] ? Rest : never;
type HookResult<Name extends keyof Hooks> = Awaited<ReturnType<Hooks[Name]>>;

interface EntryOptions {
  stateKey?: string | null;
  txnId?: string;
  lane?: string;
  /** A full outbox does not refuse it. */
  isFree?: boolean;
  /** A person waits for it. */
  awaited?: boolean;
}

interface Batch {
  db: Db;
  config: Config;
  names: Names;
  features: Features;
  health: Health;
  trustOf: (id: InstanceId) => Trust;
  outboxLimits: OutboxLimits;
}

/** One job's share of a transaction. What it collects takes effect with the commit, or not at all. */
export class Tx {
  /** For a request with an audience token, it carries the audience. */
  db: Db;
  readonly config: Config;
  readonly names: Names;
  readonly features: Features;
  readonly health: Health;
  readonly trustOf: Batch['trustOf'];
  readonly now = new Date();
  readonly entries: FeedEntry[] = [];
  readonly audit: AuditEntry[] = [];
  readonly signals: SignalFrame[] = [];
  readonly relayed: Relayed[] = [];
  readonly lanes = new Set<string>();
  /** Set for a caller's request, which a full outbox refuses. What Matrix sets off cannot be refused. */
  requester: InstanceId | null = null;
  /** A person's command now waits for the bot. */
  hasCommand = false;
  /** A token was deleted, so its sockets and waiting requests must end. */
  hasRevoked = false;
  readonly #outboxLimits: OutboxLimits;
  readonly #seqAtStart: number;

  constructor(batch: Batch, seq: number) {
    this.db = batch.db;
    this.config = batch.config;
    this.names = batch.names;
    this.features = batch.features;
    this.health = batch.health;
    this.trustOf = batch.trustOf;
    this.#outboxLimits = batch.outboxLimits;
    this.#seqAtStart = seq;
  }

  /** That of the latest feed entry. */
  get seq(): number {
    return this.#seqAtStart + this.entries.length;
  }

  /** Calls a hook of every feature that has it, one after another, and returns what they gave. */
  async callHooks<Name extends keyof Hooks>(
    name: Name,
    ...details: HookDetails<Name>
  ): Promise<HookResult<Name>[]> {
    const results: HookResult<Name>[] = [];
    for (const { hooks } of this.features) {
      const hook = hooks?.[name] as
        ((tx: Tx, ...details: HookDetails<Name>) => Promise<HookResult<Name>>) | undefined;
      if (hook) results.push(await hook(this, ...details));
    }
    return results;
  }

  /** Tells a channel's members, and `also` even if it is none of them. */
  tellMembers(channelId: ChannelId, news: News, also: InstanceId | null = null): void {
    this.#publish({ channel_id: channelId, audience: 'members', instance_id: also, news });
  }

  tellInstance(channelId: ChannelId, instanceId: InstanceId, news: News): void {
    this.#publish({ channel_id: channelId, audience: 'instance', instance_id: instanceId, news });
  }

  tellEveryone(channelId: ChannelId, news: News): void {
    this.#publish({ channel_id: channelId, audience: 'everyone', instance_id: null, news });
  }

  #publish(entry: Omit<FeedEntry, 'seq'>): void {
    this.entries.push({ ...entry, seq: this.seq + 1 });
  }

  async enqueue(
    { channelId, by }: { channelId: ChannelId; by: InstanceId },
    operation: Operation,
    options: EntryOptions = {},
  ): Promise<void> {
    if (!isVirtual(by) && IN_PERSON.includes(operation.op)) {
      throw new CommonsError(
        'forbidden',
        'The Commons cannot speak as you in Matrix. Do this in your Matrix client.',
      );
    }
    const entry = {
      channel_id: channelId,
      sender_id: by,
      payer_id: by === SYSTEM ? (this.requester ?? by) : by,
      state_key: options.stateKey ?? null,
      txn_id: options.txnId ?? randomUUID(),
      operation,
    };
    if (await defer(this, entry)) return;
    const lane = options.lane ?? (await this.#laneOf(channelId, operation));
    if (!options.isFree) await this.assertOutboxTakes(lane);
    await insertEntry(this.db, { ...entry, lane, awaited: options.awaited });
    this.#outboxLimits.added(lane, entry.payer_id);
    this.lanes.add(lane);
  }

  /** Only a request's first entry is checked, so that one with many entries is not refused for its own size. */
  async assertOutboxTakes(lane: string): Promise<void> {
    if (this.requester && this.lanes.size === 0)
      await this.#outboxLimits.assertRoom(this.db, lane, this.requester);
  }

  /** Inviting someone on another server waits for that server, which must not hold up the channel. */
  async #laneOf(channelId: ChannelId, operation: Operation): Promise<string> {
    if (operation.op === 'read_profile' && this.names.isForeign(operation.instanceId))
      return laneTo(this.names.serverOf(operation.instanceId));
    if (operation.op !== 'member' || !this.names.isForeign(operation.instanceId)) return channelId;
    // A removal waits for no other server, unless it would overtake the invitation that it takes back.
    const ahead = (await pendingFor(this.db, channelId, memberKey(operation.instanceId))).at(-1);
    return operation.membership === 'invite'
      ? laneTo(this.names.serverOf(operation.instanceId))
      : (ahead?.lane ?? channelId);
  }
}
