import type { Readable } from 'node:stream';
import type { Config } from '../config/schema.ts';
import { CommonsError } from '../domain/errors.ts';
import type { ActionName } from '../domain/feature-types.ts';
import { type ChannelId, type InstanceId, isVirtual, type MatrixId, SYSTEM } from '../domain/ids.ts';
import type { Names } from '../domain/names.ts';
import type { StoredFile } from '../domain/schemas/metadata.ts';
import type { FeatureContext } from '../feature.ts';
import type { Ledger, Prefetch } from '../ledger/ledger.ts';
import type { Tx } from '../ledger/tx.ts';
import type { Db } from '../store/database.ts';
import { findAnswer, saveAnswer } from '../store/idempotency.ts';
import { pausesOn } from '../store/pauses.ts';
import { assertNotPaused, isNeverPaused } from './paused.ts';
import type { Typists } from './typists.ts';

export interface Upload {
  mimeType: string;
  size: number;
  bytes: Readable;
}

/** The homeserver's media store. */
export interface MediaStore {
  upload(by: InstanceId, file: Upload, encrypted: boolean): Promise<StoredFile>;
  /** The `thumbnail` of an image is the largest that the homeserver has made. */
  download(file: StoredFile, form?: 'thumbnail'): Promise<{ size: number | null; bytes: Readable }>;
}

/** People's accounts on the homeserver. */
export interface Accounts {
  /** Null if there is none. */
  stateOf(id: MatrixId): Promise<'active' | 'closed' | 'admin' | null>;
  /** Makes or reopens it if need be, sets its password, and ends its sessions. */
  open(id: MatrixId, password: string): Promise<void>;
  close(id: MatrixId): Promise<void>;
  /** Returns false if they stay valid until they expire. */
  endOpenIdTokens(id: MatrixId): Promise<boolean>;
  join(id: MatrixId, alias: string): Promise<void>;
}

/** What every action works with. */
export interface Context extends FeatureContext {
  config: Config;
  names: Names;
  db: Db;
  ledger: Ledger;
  typists: Typists;
  media: MediaStore;
  accounts: Accounts;
  /** When each channel's latest message was acknowledged, by `performance.now()`. Infinity until it is. */
  answeredAt: Map<ChannelId, number>;
  /** Asks the homeserver whose Matrix OpenID token it is. */
  ownerOfOpenId: (token: string) => Promise<MatrixId | null>;

  /** Why nothing is reaching the homeserver, or null. */
  relayFault: () => string | null;
}

/** One request of one caller. */
export interface Call extends Context {
  /** `system` for the admin token. */
  by: InstanceId;
  /** The caller's token. */
  bearer: string;
  /** The name and the ids under which the audit log records it. */
  action: ActionName;
  subject: Record<string, string>;
  audited: boolean;
  /** Set if the caller has made it safe to repeat. */
  retry: { key: string; requestHash: string } | null;
}

export const SUCCESS = { success: true } as const;

const idsIn = (answer: object): Record<string, string> =>
  Object.fromEntries(
    Object.entries(answer).filter(
      (entry): entry is [string, string] => entry[0].endsWith('_id') && typeof entry[1] === 'string',
    ),
  );

/** Does a caller's write once, and audits it. The answer is stored for a repeat, so it holds no text. */
export function perform<Answer extends object>(
  call: Call,
  work: (tx: Tx) => Promise<Answer>,
  prefetch?: Prefetch,
): Promise<Answer> {
  const { by, retry } = call;
  const reads: Prefetch = (db) => [
    pausesOn(db, by),
    ...(retry ? [findAnswer(db, by, retry.key)] : []),
    ...(prefetch?.(db) ?? []),
  ];
  return call.ledger.write(async (tx) => {
    const earlier = retry && (await findAnswer(tx.db, by, retry.key));
    if (earlier) {
      if (earlier.request_hash === retry.requestHash) return earlier.answer as Answer;
      throw new CommonsError(
        'conflict',
        'Idempotency-Key: you used it for another request. Choose a new one.',
      );
    }
    tx.requester = by;
    tx.db = tx.db.withAudience(call.db.audience);
    const pausable = isVirtual(by) && by !== SYSTEM && !isNeverPaused(tx.features, call.action);
    const pauses = pausable ? await pausesOn(tx.db, by) : [];
    assertNotPaused(pauses, null);
    const answer = await work(tx);
    // The pause is checked here, for the first channel that the work touched, so that no action can forget it.
    const channelId = tx.entries[0]?.channel_id ?? null;
    assertNotPaused(pauses, channelId);
    const subject = {
      ...(channelId !== null && { channel_id: channelId }),
      ...call.subject,
      ...idsIn(answer),
    };
    if (call.audited) tx.audit.push({ actor_id: by, action: call.action, subject });
    if (retry)
      await saveAnswer(tx.db, { instance_id: by, key: retry.key, request_hash: retry.requestHash, answer });
    return answer;
  }, reads);
}

/** For a write whose answer is only that it worked. */
export const performed = (call: Call, work: (tx: Tx) => Promise<unknown>): Promise<typeof SUCCESS> =>
  perform(call, (tx) => work(tx).then(() => SUCCESS));
