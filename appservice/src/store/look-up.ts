import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Db } from './database.ts';
import { prepared } from './statements.ts';

interface Round {
  keys: Set<string>;
  found: Promise<Map<string, unknown[]>>;
}

const gathering = new WeakMap<Db, Map<string, Round>>();

/**
 * Reads the rows of one key. All who ask in the same turn of the event loop share a statement, which takes
 * their keys as `$1` and names each row's as `key`. It is sent after they asked, so nobody's answer is stale.
 */
export async function lookUp<Row>(db: Db, text: string, key: string): Promise<Row[]> {
  const rounds = gathering.get(db) ?? new Map<string, Round>();
  gathering.set(db, rounds);
  let round = rounds.get(text);
  if (!round) {
    const keys = new Set<string>();
    const found = nextTurn().then(async () => {
      rounds.delete(text);
      return Map.groupBy(await prepared<{ key: string }>(db, text, [[...keys]]), (row) => row.key);
    });
    rounds.set(text, (round = { keys, found }));
  }
  round.keys.add(key);
  return ((await round.found).get(key) ?? []) as Row[];
}
