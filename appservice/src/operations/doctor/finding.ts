import type { Config } from '../../config/schema.ts';

export interface Verdict {
  /** The Commons works without what is `unavailable`, and in spite of a `warning`. */
  status: 'ok' | 'wrong' | 'unavailable' | 'warning' | 'skipped';
  detail: string;
  fix?: string;
}

export interface Finding extends Verdict {
  check: string;
}

/** A Commons to examine. */
export interface Patient {
  config: Config;
  /** Set for a data folder, where most things are mended by a restart, since each start writes them anew. */
  restart: string | null;
}

const withFix =
  (status: Verdict['status']) =>
  (detail: string, fix: string): Verdict => ({ status, detail, fix });

export const fine = (detail: string): Verdict => ({ status: 'ok', detail });
export const wrong = withFix('wrong');
export const unavailable = withFix('unavailable');
export const warning = withFix('warning');
export const skipped = (needs: string): Verdict => ({ status: 'skipped', detail: `It needs ${needs}.` });
