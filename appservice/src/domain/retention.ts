export const MAX_RETENTION_HOURS = 1_000_000;

const HOUR_MS = 3_600_000;

/** Matrix counts in whole milliseconds. */
export const lifetimeOf = (hours: number): number => Math.round(hours * HOUR_MS);
export const hoursOf = (lifetimeMs: number): number => lifetimeMs / HOUR_MS;

/** Whether what was written at a time, in milliseconds, is past its channel's retention. */
export const hasExpired = (
  { retention_hours: hours }: { retention_hours: number | null },
  at: number,
): boolean => hours !== null && at < Date.now() - lifetimeOf(hours);
