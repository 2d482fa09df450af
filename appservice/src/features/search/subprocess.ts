// Calls to a program of ours that runs beside the service.
import { type ChildProcess, fork } from 'node:child_process';
import { dirname, join } from 'node:path';
import { builtCli, isCheckout, packageRoot } from '../../../../bin/launcher/paths.js';

type Methods<Shape> = Record<keyof Shape, (...args: never[]) => unknown>;
type Question = [id: number, method: string, args: unknown[]];
type Answer = { id: number; value: unknown } | { id: number; error: string };

const KEPT_OUTPUT = 2_000;
const STOP_MS = 2_000;

/** The program threw, or has ended. */
export class CallFailure extends Error {}

/** scripts/build-server.js bundles the same two for an installed package. */
const fileOf = (name: 'index-process' | 'model-process'): string =>
  isCheckout
    ? join(packageRoot, `appservice/src/features/search/${name}.ts`)
    : join(dirname(builtCli), `${name}.js`);

export class Subprocess<Program extends Methods<Program>> {
  /** Says how it ended. */
  readonly ended: Promise<Error>;
  readonly #child: ChildProcess;
  readonly #waiting = new Map<number, PromiseWithResolvers<unknown>>();
  #calls = 0;

  constructor(name: Parameters<typeof fileOf>[0]) {
    const child = fork(fileOf(name), {
      execArgv: [],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    this.#child = child;
    let output = '';
    child.stderr?.on('data', (chunk: Buffer) => (output = (output + String(chunk)).slice(-KEPT_OUTPUT)));
    child.on('message', (answer: Answer) => {
      const call = this.#waiting.get(answer.id);
      if ('error' in answer) call?.reject(new Error(answer.error));
      else call?.resolve(answer.value);
    });
    this.ended = new Promise((resolve) => {
      child.on('error', resolve).on('exit', (code, signal) => {
        resolve(new Error(`its process ended (${String(signal ?? code)})`, { cause: output }));
      });
    });
    void this.ended.then((error) => {
      for (const call of this.#waiting.values()) call.reject(error);
    });
  }

  async call<Name extends keyof Program & string>(
    method: Name,
    ...args: Parameters<Program[Name]>
  ): Promise<Awaited<ReturnType<Program[Name]>>> {
    const id = ++this.#calls;
    const call = Promise.withResolvers<unknown>();
    this.#waiting.set(id, call);
    this.#child.send([id, method, args] satisfies Question, (error) => {
      if (error) call.reject(error);
    });
    try {
      return (await call.promise) as Awaited<ReturnType<Program[Name]>>;
    } catch (error) {
      throw new CallFailure((error as Error).message, { cause: (error as Error).cause });
    } finally {
      this.#waiting.delete(id);
    }
  }

  async stop(): Promise<void> {
    this.#child.kill();
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), STOP_MS);
    await this.ended;
    clearTimeout(timer);
  }
}

/** The program's own side. It ends with the service, however that ends. */
export function answerCalls<Program extends Methods<Program>>(program: Program): void {
  const reply = (answer: Answer) => process.send?.(answer);
  process.on('disconnect', () => process.exit());
  // Ctrl-C reaches the whole group, and the service finishes its requests before it stops us.
  process.on('SIGINT', () => undefined);
  process.on('message', ([id, method, args]: Question) => {
    Promise.try(() => program[method as keyof Program](...(args as never[]))).then(
      (value) => reply({ id, value }),
      (error: unknown) => reply({ id, error: error instanceof Error ? error.message : String(error) }),
    );
  });
}
