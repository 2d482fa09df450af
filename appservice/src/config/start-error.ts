/**
 * An expected failure to start. Its message is one line that names the cause and the remedy;
 * the command line prints it without a stack and exits with 1.
 */
export class StartError extends Error {
  override name = 'StartError';
}

/** Whether the system or PostgreSQL has found no space. */
export function isDiskFull(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code = '' } = error as NodeJS.ErrnoException;
  return ['ENOSPC', 'EDQUOT', '53100'].includes(code);
}

/** Turns an error from a command's first use of the database into a `StartError`. */
export function unusableDatabase(error: unknown): never {
  if (error instanceof StartError) throw error;
  if (isDiskFull(error)) throw new StartError("the database's disk is full; free some space on it");
  const { message, code } = error as NodeJS.ErrnoException;
  throw new StartError(
    `cannot use the database: ${message.split('\n').at(-1) || String(code)}; check database.url`,
  );
}
