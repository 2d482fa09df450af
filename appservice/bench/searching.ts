// What the scenarios that search share.
import type { SearchAnswer } from '../src/features/search/schemas.ts';
import { type Agent, type Commons, ok, until } from '../test/support/index.ts';
import { call } from './load.ts';
import { drain, PATIENCE } from './scenario.ts';

export const search = async (reader: Agent, query: Record<string, string>): Promise<SearchAnswer> =>
  JSON.parse(
    await call(
      reader,
      `GET /api/search/messages?${String(new URLSearchParams({ page_size: '10', ...query }))}`,
    ),
  ) as SearchAnswer;

/** Throws if the model was not used, since the figure would then be of something else. */
export async function searchByMeaning(reader: Agent, query: Record<string, string>): Promise<SearchAnswer> {
  const answer = await search(reader, { ...query, match: 'meaning' });
  if (answer.match !== 'meaning') throw new Error(String(answer.notice));
  return answer;
}

/** Until then, the database answers searches, with a notice. */
export const wordsRead = (reader: Agent): Promise<boolean> =>
  until('the words to be read', async () => (await search(reader, { q: 'ready' })).notice === null, PATIENCE);

export const indexed = (reader: Agent): Promise<boolean> =>
  until(
    'every message to be indexed',
    async () => (await searchByMeaning(reader, { q: 'ready' })).unindexed === 0,
    PATIENCE,
  );

export async function newTeam(commons: Commons, owner: Agent): Promise<string> {
  const team = { name: 'Team', channel_type: 'team' };
  const { channel_id } = await ok(owner.post<{ channel_id: string }>('/api/channels', team));
  await drain(commons);
  return channel_id;
}

/**
 * Writes messages straight into the table, since Synapse would take hours over them. `source` is a query for their
 * `n`, `sender` and `content`, whose values start at `$2`. A message's nonce is its `n`.
 */
export const insertMessages = (commons: Commons, channel: string, source: string, values: unknown[]) =>
  commons.sql(
    `INSERT INTO channel_messages
       (message_id, channel_id, sender_id, sender_type, content, search, nonce, seq, delivery, created_at)
     SELECT md5($1 || n)::uuid, $1, sender, 'agent', content, '', n, n, 'delivered',
       now() - interval '30 days' + n * interval '1 second'
     FROM (${source}) given ORDER BY n`,
    [channel, ...values],
  );

export const insertTexts = (commons: Commons, channel: string, senders: string[], texts: string[]) =>
  insertMessages(
    commons,
    channel,
    'SELECT * FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS texts (sender, content, n)',
    [senders, texts],
  );
