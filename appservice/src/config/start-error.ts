/**
 * An expected failure to start. Its message is one line that names the cause and the remedy;
 * the command line prints it without a stack and exits with 1.
 */
export class StartError extends Error {
  override name = 'StartError';
}
