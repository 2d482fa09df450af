/** A tool is missing or could not be installed. The message is one line, and gives the remedy. */
export class ToolError extends Error {
  /** @override */
  name = 'ToolError';
}

/**
 * @param {unknown} error
 * @returns {never}
 */
export function exitOnToolError(error) {
  if (!(error instanceof ToolError)) throw error;
  console.error(`commons: ${error.message}`);
  process.exit(1);
}
