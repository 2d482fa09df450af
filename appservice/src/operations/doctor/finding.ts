import type { Config } from '../../config/schema.ts';

export interface CheckResult {
  /** The Commons works without what is `unavailable`, and in spite of a `warning`. */
  status: 'ok' | 'wrong' | 'unavailable' | 'warning' | 'skipped';
  detail: string;
  fix?: string;
}

export interface Finding extends CheckResult {
  check: string;
}

/** The Commons that the doctor checks. */
export interface Deployment {
  config: Config;
  /**
   * How to restart a data folder, or null for a config. A restart mends most faults, because it writes the
   * generated files again.
   */
  restart: string | null;
}

const withFix =
  (status: CheckResult['status']) =>
  (detail: string, fix: string): CheckResult => ({ status, detail, fix });

export const fine = (detail: string): CheckResult => ({ status: 'ok', detail });
export const wrong = withFix('wrong');
export const unavailable = withFix('unavailable');
export const warning = withFix('warning');
export const skipped = (needs: string): CheckResult => ({ status: 'skipped', detail: `It needs ${needs}.` });
