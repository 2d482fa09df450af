import { type ChildProcess, spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { onAbort } from '../../client/timing.ts';
import { redact, withQuotation } from './secrets.ts';

/** How long a program has between SIGTERM and SIGKILL. */
export const KILL_AFTER_MS = 2_000;
/**
 * How long output is read after the program has exited. A process that it started may hold the pipe open
 * for ever.
 */
const LAST_OUTPUT_MS = 2_000;
/** Output is limited, so that a program that prints for ever cannot fill the memory. */
const MAX_CHARACTERS = 16_000_000;

export interface Invocation {
  command: string[];
  cwd?: string;
  env: NodeJS.ProcessEnv;
  input: string;
  timeoutSeconds: number;
  signal: AbortSignal;
  onStderr?: (text: string) => void;
}

/** Signals a detached child, and whatever it has started. */
export function signalGroup({ pid }: ChildProcess, name: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, name);
  } catch {
    // The whole group has ended already.
  }
}

/** What a stack trace has after its message: indented frames, a closing bracket, and Node's version. */
const TRACE_LINE = /^(?:\s|[\]}]?$|Node\.js v\d)/;

const secretsIn = (env: NodeJS.ProcessEnv) =>
  Object.entries(env).flatMap(([name, value]) => (/key|token|secret|password/i.test(name) ? value : []));

/** Reads a program's standard error, whose last line usually says why it failed. */
export function lastLineOf(stderr: Readable): () => string {
  let end = '';
  stderr.setEncoding('utf8').on('data', (text: string) => (end = (end + text).slice(-16_000)));
  return () => {
    const lines = stripVTControlCharacters(end).split(/[\r\n]+/);
    return lines.findLast((line) => !TRACE_LINE.test(line)) ?? lines.findLast((line) => line.trim()) ?? '';
  };
}

/** Yields a program's output as it comes. When the output has ended, throws unless the program succeeded. */
export async function* outputOf({
  command,
  cwd,
  env,
  input,
  timeoutSeconds,
  signal,
  onStderr,
}: Invocation): AsyncGenerator<string> {
  const [program = '', ...args] = command;
  // The program gets its own process group, so that whatever it starts can be ended with it.
  const child = spawn(program, args, { cwd, env, detached: true });
  let failure: string | undefined;
  const closed = new Promise((resolve) => child.once('close', resolve));
  child.on('error', (error) => (failure ??= `could not be run: ${error.message}`));
  // The program need not read its input, so a broken pipe is no error.
  child.stdin.on('error', () => undefined).end(input);
  const complaint = lastLineOf(child.stderr);
  if (onStderr) child.stderr.on('data', onStderr);

  const stopReading = new AbortController();
  onAbort(stopReading.signal, () => {
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
  });
  let killer: NodeJS.Timeout | undefined;
  const end = (why: string) => {
    failure ??= why;
    signalGroup(child, 'SIGTERM');
    killer ??= setTimeout(() => {
      signalGroup(child, 'SIGKILL');
      // Something that has left the group may still hold the output open.
      stopReading.abort();
    }, KILL_AFTER_MS);
  };
  const timer = setTimeout(end, timeoutSeconds * 1000, `took more than ${timeoutSeconds} s`);
  child.once('exit', () => {
    clearTimeout(timer);
    setTimeout(stopReading.abort.bind(stopReading), LAST_OUTPUT_MS).unref();
  });
  const detach = onAbort(signal, end.bind(null, 'was stopped'));
  try {
    let length = 0;
    for await (const piece of child.stdout.setEncoding('utf8') as AsyncIterable<string>) {
      length += piece.length;
      if (length > MAX_CHARACTERS) end(`printed more than ${MAX_CHARACTERS} characters`);
      if (failure === undefined) yield piece;
    }
  } catch (error) {
    if (!stopReading.signal.aborted) throw error;
  } finally {
    await closed;
    if (killer) signalGroup(child, 'SIGKILL');
    detach();
    clearTimeout(timer);
    clearTimeout(killer);
  }
  if (child.exitCode !== 0)
    failure ??= child.signalCode
      ? `was ended by ${child.signalCode}`
      : `exited with code ${String(child.exitCode)}`;
  if (failure !== undefined)
    throw new Error(withQuotation(`The command ${failure}.`, redact(complaint(), secretsIn(env))));
}
