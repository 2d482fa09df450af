import { setTimeout as sleep } from 'node:timers/promises';
import { type HealthProblem, PROBLEM_NAMES, type ProblemName, problemNamed } from '../domain/health.ts';

/** Whoever checks our health does not wait long. */
export const HEALTH_PATIENCE_MS = 3000;
const NOTE_SECONDS = 600;

/** A sentence with the particulars if the problem is there, and otherwise null. */
type Detail = string | null;

interface CheckOptions {
  /** How long an answer is used again. Give it for a check that queries the database. */
  everySeconds?: number;
  /** What it means if the check fails or does not answer. */
  ifSilent?: string;
}

/** This replica's problems. Checks run only when somebody asks, so a message waits for none of them. */
export class Health {
  readonly #checks = new Map<ProblemName, () => Promise<Detail>>();
  readonly #notes = new Map<ProblemName, { detail: string; until: number }>();

  /** For a problem that can be looked up. A check that is under way is shared, so slow ones do not pile up. */
  check(
    name: ProblemName,
    look: () => Detail | Promise<Detail>,
    { everySeconds = 0, ifSilent }: CheckOptions = {},
  ): void {
    const silent = ifSilent ?? null;
    let answer = Promise.resolve<Detail>(null);
    let freshUntil = -Infinity;
    this.#checks.set(name, () => {
      if (performance.now() >= freshUntil) {
        freshUntil = Infinity;
        answer = Promise.try(look)
          .catch(() => silent)
          .finally(() => (freshUntil = performance.now() + everySeconds * 1000));
      }
      return Promise.race([answer, sleep(HEALTH_PATIENCE_MS, silent, { ref: false })]);
    });
  }

  /** For a problem that happens and is over. It is listed for a while, so that somebody can see it. */
  note(name: ProblemName, detail: string, seconds = NOTE_SECONDS): void {
    this.#notes.set(name, { detail, until: performance.now() + seconds * 1000 });
  }

  noted(name: ProblemName): Detail {
    const note = this.#notes.get(name);
    return note && performance.now() < note.until ? note.detail : null;
  }

  async problems(): Promise<HealthProblem[]> {
    const found = await Promise.all(
      PROBLEM_NAMES.map(async (name) => {
        const detail = (await this.#checks.get(name)?.()) ?? this.noted(name);
        return detail === null ? [] : [problemNamed(name, detail)];
      }),
    );
    return found.flat();
  }
}
