// The dumps of earlier releases, which make-dump.ts made.
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { expect } from '@jest/globals';
import { type Alone, query } from '../../support/alone.ts';
import { emptyDatabase, ok } from '../../support/index.ts';
import { withEarlierThreads } from '../../support/releases.ts';
import type { Dump } from './make-dump.ts';

const FOLDER = fileURLToPath(new URL('dumps/', import.meta.url));

export const DUMPS = readdirSync(FOLDER).map((file) => file.replace('.json.gz', ''));

export const readDump = (name: string): Dump =>
  JSON.parse(String(gunzipSync(readFileSync(`${FOLDER}${name}.json.gz`)))) as Dump;

export async function databaseWith({ sql }: Dump): Promise<string> {
  const database = await emptyDatabase();
  await query(database, sql);
  return database;
}

/** However old the dump grows, nothing in it is swept away. */
export const settingsOf = ({ key }: Dump): NodeJS.ProcessEnv => ({
  COMMONS_ENCRYPTION_KEY: key ?? 'a key for a dump that had none so far',
  COMMONS_RETENTION_SWEEP_SECONDS: '99999',
  COMMONS_PATTERNS_THRESHOLD: '2',
});

/** A later release may answer with more, and with nothing less or other. */
export async function expectWhole(commons: Alone, { tokens, answers, repeatable }: Dump): Promise<void> {
  const caller = (id: string) => commons.as(id, String(tokens[id]));
  for (const { as, path, body } of answers)
    expect({ path, body: withEarlierThreads(await ok(caller(as).get(path)), body) }).toMatchObject({
      path,
      body,
    });
  const { as, path, request, key, body } = repeatable;
  expect(await ok(caller(as).post(path, request, { 'idempotency-key': key }))).toEqual(body);
}
