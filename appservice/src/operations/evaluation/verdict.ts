// Whether the library made a difference that chance does not explain.

/** The passes of one task's runs, with the library and without it. */
export interface Result {
  task: string;
  with_library: number;
  without_library: number;
  /** The agent looked into the library or the chat by itself, so the run without the library was not without it. */
  is_void: boolean;
}

const SIGNIFICANT = 0.05;

/** The two-sided sign test: how often a fair coin splits so many tosses at least as unevenly. */
export function signTest(better: number, worse: number): number {
  const tosses = better + worse;
  let tail = 0;
  for (let heads = 0, chance = 0.5 ** tosses; heads <= Math.min(better, worse); heads++) {
    tail += chance;
    chance *= (tosses - heads) / (heads + 1);
  }
  return Math.min(1, 2 * tail);
}

/** Tasks are the unit, since the runs of one task are not independent of each other. */
export function verdictOn(results: Result[]) {
  const valid = results.filter((one) => !one.is_void);
  const better = valid.filter((one) => one.with_library > one.without_library).length;
  const worse = valid.filter((one) => one.with_library < one.without_library).length;
  const p_value = signTest(better, worse);
  const effect = p_value >= SIGNIFICANT ? 'none' : better > worse ? 'gain' : 'loss';
  return { better, worse, same: valid.length - better - worse, p_value, effect } as const;
}
