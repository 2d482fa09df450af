import { z } from 'zod';
import type { InstanceId } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { MessageInFull } from '../../domain/present.ts';
import { searchQuery, searchText } from '../../domain/words.ts';
import { readableChannels } from '../../store/channels.ts';
import { type Db, rows } from '../../store/database.ts';
import { filtered, inFull } from '../../store/history.ts';
import { decodeCursor, type Paged, toPage } from '../../store/paging.ts';
import type { SearchMessages } from './schemas.ts';

export type Match = MessageInFull & { rank: number };

export async function findMatches(
  db: Db,
  reader: InstanceId,
  request: SearchMessages,
): Promise<Paged<Match>> {
  // The cursor keeps the newest row that the first page could see, so later messages do not shift the ranks.
  const [offset, newest] =
    request.cursor === undefined
      ? [(request.page - 1) * request.page_size, await newestRow(db)]
      : decodeCursor(request.cursor, z.tuple([z.int().min(0), z.int()]));
  const channels = readableChannels(db, reader).select('c.channel_id');
  if (request.channel_id) channels.where('c.channel_id', request.channel_id);
  const candidates = filtered(db.table('channel_messages as m'), request)
    .whereIn('m.channel_id', channels)
    .whereNot('m.delivery', 'failed')
    .where('m.id', '<=', newest)
    .orderBy('m.id', 'desc')
    .limit(LIMITS.rankedMatches)
    .select(
      'm.id',
      db.raw("ts_rank_cd(m.search, to_tsquery('commons', ?), 1) AS rank", [searchQuery(request.q)]),
    );
  const best = db
    .table(candidates.as('candidate'))
    .orderByRaw('rank DESC, id DESC')
    .offset(offset)
    .limit(request.page_size + 1);
  const found = await inFull(db)
    .join(best.as('best'), 'best.id', 'm.id')
    .orderByRaw('best.rank DESC, m.id DESC')
    .select<Match[]>('best.rank');
  return toPage(found, request, () => [offset + request.page_size, newest]);
}

async function newestRow(db: Db): Promise<number> {
  return (await rows<{ max: number | null }>(db, 'SELECT max(id) FROM channel_messages'))[0]?.max ?? 0;
}

/** For each text, a flag for each of its words: whether the query, stemmed as the index is, matches it. */
export async function matchedWords(db: Db, texts: readonly string[], query: string): Promise<boolean[][]> {
  const marked = await rows<{ words: string }>(
    db,
    `SELECT ts_headline('commons', words, to_tsquery('commons', ?), 'HighlightAll=true, StartSel=*, StopSel=""') AS words
     FROM unnest(?::text[]) WITH ORDINALITY AS given (words, position) ORDER BY position`,
    [searchQuery(query), texts.map(searchText)],
  );
  return marked.map(({ words }) => words.split(' ').map((word) => word.startsWith('*')));
}
