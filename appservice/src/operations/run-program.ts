import { spawn } from 'node:child_process';
import { onAbort } from '../../client/timing.ts';

/** Between asking a program to end and ending it. */
const KILL_AFTER_MS = 2_000;
/** How long output is read after a program has exited. What it left running may hold that open for good. */
const LINGER_MS = 2_000;
/** So that a program that prints for ever cannot fill the memory. */
const MOST_CHARACTERS = 16_000_000;

export interface Invocation {
  command: string[];
  env: NodeJS.ProcessEnv;
  input: string;
  timeoutSeconds: number;
  signal: AbortSignal;
  onStderr: (text: string) => void;
}

/** A program's output as it comes. Once that has ended, it throws unless the program succeeded. */
export async function* outputOf({
  command,
  env,
  input,
  timeoutSeconds,
  signal,
  onStderr,
}: Invocation): AsyncGenerator<string> {
  const [program = '', ...args] = command;
  // In a process group of its own, so that whatever it starts can be ended with it.
  const child = spawn(program, args, { env, detached: true });
  let failure: string | undefined;
  const closed = new Promise((resolve) => child.once('close', resolve));
  child.on('error', (error) => (failure ??= `could not be run: ${error.message}`));
  // It need not read its input.
  child.stdin.on('error', () => undefined).end(input);
  child.stderr.setEncoding('utf8').on('data', onStderr);

  const signalGroup = (name: NodeJS.Signals) => {
    try {
      if (child.pid !== undefined) process.kill(-child.pid, name);
    } catch {
      // The whole group has ended already.
    }
  };
  const letGo = new AbortController();
  onAbort(letGo.signal, () => {
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
  });
  let killer: NodeJS.Timeout | undefined;
  const end = (why: string) => {
    failure ??= why;
    signalGroup('SIGTERM');
    killer ??= setTimeout(() => {
      signalGroup('SIGKILL');
      // Something that has left the group may still hold the output open.
      letGo.abort();
    }, KILL_AFTER_MS);
  };
  const timer = setTimeout(end, timeoutSeconds * 1000, `took more than ${timeoutSeconds} s`);
  child.once('exit', () => {
    clearTimeout(timer);
    setTimeout(letGo.abort.bind(letGo), LINGER_MS).unref();
  });
  const detach = onAbort(signal, end.bind(null, 'was stopped'));
  try {
    let length = 0;
    for await (const piece of child.stdout.setEncoding('utf8') as AsyncIterable<string>) {
      length += piece.length;
      if (length > MOST_CHARACTERS) end(`printed more than ${MOST_CHARACTERS} characters`);
      if (failure === undefined) yield piece;
    }
  } catch (error) {
    if (!letGo.signal.aborted) throw error;
  } finally {
    await closed;
    if (killer) signalGroup('SIGKILL');
    detach();
    clearTimeout(timer);
    clearTimeout(killer);
  }
  if (child.exitCode !== 0)
    failure ??= child.signalCode
      ? `was ended by ${child.signalCode}`
      : `exited with code ${String(child.exitCode)}`;
  if (failure !== undefined) throw new Error(`The command ${failure}.`);
}
