// Loads an export into a Commons that has not been used, in one transaction. Its history then waits in the outbox.
import { Readable } from 'node:stream';
import type { MediaStore } from '../../actions/call.ts';
import { StartError } from '../../config/start-error.ts';
import { CommonsError } from '../../domain/errors.ts';
import { type InstanceId, isVirtual, type MessageId, SYSTEM } from '../../domain/ids.ts';
import type { Attachment } from '../../domain/schemas/metadata.ts';
import { insertWebhook } from '../../features/webhooks/store.ts';
import { seed } from '../../ledger/arrival.ts';
import { removeAgent } from '../../ledger/departure.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel } from '../../store/channels.ts';
import { ping } from '../../store/database.ts';
import { getInstance, insertInstance, updateInstance } from '../../store/instances.ts';
import { insertState, linkStatesToMessages } from '../../store/states.ts';
import { insertToken } from '../../store/tokens.ts';
import type { Progress } from '../progress.ts';
import { startFeedOver } from '../recovery/store.ts';
import { ChannelImport } from './channels.ts';
import type { Moved } from './export.ts';
import type { ExportFile } from './file.ts';
import { carryMessage, carryPattern, carryRevision } from './history.ts';
import { IdMap } from './id-map.ts';
import type { RecordOf } from './records.ts';
import { carrySchedule, carryTimezone } from './schedules.ts';
import { isInUse, noteImport } from './store.ts';

export class Import {
  readonly #file: ExportFile;
  readonly #ledger: Ledger;
  readonly #accounts: ReadonlyMap<InstanceId, InstanceId>;
  readonly #progress: Progress;
  readonly #idMap: IdMap;
  readonly #moved: Moved = { counts: {}, leftBehind: [] };
  readonly #attachments = new Map<MessageId, Attachment>();

  /** `accounts` gives people's new Matrix ids by their old ones. */
  constructor(
    file: ExportFile,
    ledger: Ledger,
    accounts: ReadonlyMap<InstanceId, InstanceId>,
    progress: Progress,
  ) {
    this.#file = file;
    this.#ledger = ledger;
    this.#accounts = accounts;
    this.#progress = progress;
    this.#idMap = new IdMap(ledger.names, accounts);
  }

  /** The caller holds the database. Nothing is written before the whole file has been checked. */
  async run(media: MediaStore): Promise<Moved> {
    await this.#check();
    if (await isInUse(this.#ledger.db)) {
      throw new StartError(
        'this Commons already has channels or messages of its own, or an earlier import; import into a new one',
      );
    }
    await this.#ledger.write(seed);
    await this.#upload(media);
    await this.#ledger.write((tx) => this.#load(tx));
    return this.#moved;
  }

  async #check(): Promise<void> {
    const { counts, leftBehind } = this.#moved;
    const placeless = new Set<InstanceId>();
    for await (const one of this.#file.records()) {
      counts[one.type] = (counts[one.type] ?? 0) + 1;
      this.#progress('Checking messages', counts.message ?? 0);
      if (one.type === 'instance' && one.webhook && this.#idMap.successor(one.webhook.created_by) === null)
        leftBehind.push(`the webhook ${one.instance_name}, whose maker no --person names`);
      if (one.type === 'left_behind') leftBehind.push(one.what);
      else if (one.type === 'pattern') this.#idMap.addPattern(one);
      else if (one.type === 'schedule' && this.#idMap.successor(one.created_by) === null)
        leftBehind.push(
          `schedule ${one.number} in ${one.channel_id}, by ${one.created_by}, whom no --person names`,
        );
      else if (one.type === 'instance' && !isVirtual(one.instance_id))
        this.#idMap.people.set(one.instance_id, one);
      else if (one.type === 'channel') {
        for (const { instance_id: id, membership } of one.members)
          if (membership === 'join' && this.#idMap.successor(id) === null) placeless.add(id);
      }
    }
    const stranger = [...this.#accounts.keys()].find((id) => !this.#idMap.people.has(id));
    if (stranger !== undefined) throw new StartError(`--person: the export knows nobody called ${stranger}`);
    for (const id of placeless) leftBehind.push(`the memberships and roles of ${id}, whom no --person names`);
  }

  /** Ahead of the transaction, which must not wait for the network. It holds one file at a time. */
  async #upload(media: MediaStore): Promise<void> {
    const { max_bytes } = this.#ledger.config.files;
    let [chunks, size] = [[] as Buffer[], 0];
    let encrypted = false;
    for await (const one of this.#file.records()) {
      if (one.type === 'channel') ({ encrypted } = one);
      if (one.type === 'bytes') {
        const chunk = Buffer.from(one.data, 'base64');
        if ((size += chunk.length) <= max_bytes) chunks.push(chunk);
      }
      if (one.type !== 'message' || !one.file) continue;
      const upload = { mimeType: one.file.mime_type, size, bytes: Readable.from(chunks) };
      const stored =
        size > max_bytes ? null : await media.upload(SYSTEM, upload, encrypted).catch(nullIfTooLarge);
      if (stored) this.#attachments.set(one.message_id, { ...one.file, size, ...stored });
      else
        this.#moved.leftBehind.push(`the file ${one.file.name}, whose ${size} bytes are over the limit here`);
      this.#progress('Uploading files', this.#attachments.size);
      [chunks, size] = [[], 0];
    }
  }

  async #load(tx: Tx): Promise<void> {
    const [file, idMap] = [this.#file, this.#idMap];
    const removed: RecordOf<'instance'>[] = [];
    const webhooks: RecordOf<'instance'>[] = [];
    let current: ChannelImport | undefined;
    let messages = 0;
    const place = () => {
      if (!current) throw file.damaged('a message comes before any channel');
      return { tx, idMap, channelId: current.channelId };
    };
    for await (const one of file.records()) {
      if (one.type === 'instance' && isVirtual(one.instance_id)) {
        await carryAgent(tx, idMap, one);
        if (one.removed_at) removed.push(one);
        if (one.webhook) webhooks.push(one);
      } else if (one.type === 'instance') {
        await carryMark(tx, idMap, one);
        await carryTimezone(tx, idMap, one);
      } else if (one.type === 'state') {
        const { type: _, ...state } = one;
        await insertState(tx.db, state);
      } else if (one.type === 'channel') {
        await current?.close(file.serverName);
        await (current = new ChannelImport(tx, idMap, one)).open();
      } else if (one.type === 'message') {
        const attachment = this.#attachments.get(one.message_id) ?? null;
        await carryMessage(place(), one, { seq: tx.seq + ++messages, attachment });
        // Writes are not waited for, and would otherwise pile up in memory.
        if (messages % 100 === 0) await ping(tx.db);
        this.#progress('Loading messages', messages, this.#moved.counts.message);
      } else if (one.type === 'revision') await carryRevision(place(), one);
      else if (one.type === 'pattern') await carryPattern(tx, idMap, one);
      else if (one.type === 'schedule') await carrySchedule(tx, idMap, one);
    }
    await current?.close(file.serverName);
    for (const { instance_id, removed_at } of removed)
      await updateInstance(tx.db, instance_id, { removed_at });
    for (const one of webhooks) await carryWebhook(tx, idMap, one);
    await linkStatesToMessages(tx.db);
    await noteImport(tx.db, file.serverName);
    // Imported history makes no frames.
    tx.entries.length = 0;
    await startFeedOver(tx.db);
  }
}

function nullIfTooLarge(error: unknown): null {
  if (!(error instanceof CommonsError)) throw error;
  if (error.code === 'too_large') return null;
  throw new StartError('the homeserver does not take files just now, so nothing was imported; try again');
}

/** The operator's word on whether an account is a bot holds for the account that takes its place. */
async function carryMark(tx: Tx, idMap: IdMap, old: RecordOf<'instance'>): Promise<void> {
  const { instance_type, type_is_marked } = old;
  const id = idMap.successor(old.instance_id);
  if (id === null || !type_is_marked) return;
  await ensureInstance(tx, id);
  await updateInstance(tx.db, id, { instance_type, type_is_marked });
}

async function carryAgent(tx: Tx, idMap: IdMap, old: RecordOf<'instance'>): Promise<void> {
  const { type: _, token_hashes, timezone: _ofPeople, webhook: _apart, removed_at: _later, ...fields } = old;
  const { instance_id: id } = old;
  const inbox_senders = old.inbox_senders?.map((sender) => idMap.successor(sender) ?? sender) ?? null;
  const instance = { ...fields, inbox_senders };
  await ((await getInstance(tx.db, id))
    ? updateInstance(tx.db, id, instance)
    : insertInstance(tx.db, instance));
  for (const hash of token_hashes) await insertToken(tx.db, hash, id);
}

/** It comes after the channels, since filling one moves its members in ways that would revoke it. */
async function carryWebhook(tx: Tx, idMap: IdMap, old: RecordOf<'instance'>): Promise<void> {
  const { instance_id: webhook_id, webhook, created_at } = old;
  const created_by = webhook && idMap.successor(webhook.created_by);
  if (created_by && (await getChannel(tx.db, webhook.channel_id)))
    await insertWebhook(tx.db, { ...webhook, webhook_id, created_by, created_at });
  else await removeAgent(tx, webhook_id);
}
