// A data folder's runner checks its models when asked on a Unix socket, because it alone is sure to have their keys.
// Only the folder's owner can reach the socket, and the containers share it through their volume.
import { once } from 'node:events';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { addAbortSignal } from 'node:stream';
import { json } from 'node:stream/consumers';
import { z } from 'zod';
import type { Home } from './home.ts';

const SOCKET = 'runner.sock';
/** This is longer than the check of a model may take. */
const ANSWER_MS = 60_000;

const modelChecks = z.record(
  z.string(),
  z.object({ status: z.enum(['ok', 'wrong', 'warning']), detail: z.string(), fix: z.string().optional() }),
);

/** By the models' names in the config. A remote agent's check is under `a2a` and its id. */
export type ModelChecks = z.output<typeof modelChecks>;

/** A socket's path may have only about 100 bytes, so it is reached through a link. */
async function byShortPath<Result>(home: Home, use: (path: string) => Promise<Result>): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), 'commons-'));
  try {
    symlinkSync(home.run, join(folder, 'run'));
    return await use(join(folder, 'run', SOCKET));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const reach = (home: Home): Promise<Socket | undefined> =>
  byShortPath(home, (path) => {
    const socket = connect(path);
    return once(socket, 'connect').then(
      () => socket,
      () => undefined,
    );
  });

export const isRunnerUp = async (home: Home): Promise<boolean> =>
  (await reach(home))?.destroy() !== undefined;

/** Returns undefined if no runner answers. */
export async function askRunner(home: Home, signal?: AbortSignal): Promise<ModelChecks | undefined> {
  const socket = await reach(home);
  if (!socket) return undefined;
  socket.write('\n');
  addAbortSignal(AbortSignal.any([AbortSignal.timeout(ANSWER_MS), ...(signal ? [signal] : [])]), socket);
  return modelChecks.safeParse(await json(socket).catch(() => null)).data;
}

/** Answers until the process ends, unless another runner of this folder does already. */
export async function answerChecks(home: Home, check: () => Promise<ModelChecks>): Promise<void> {
  if (await isRunnerUp(home)) return;
  const server = createServer((socket) => {
    socket.on('error', () => undefined);
    socket.once('data', () => {
      check().then(
        (checks) => socket.end(JSON.stringify(checks)),
        () => socket.destroy(),
      );
    });
  });
  const remove = () => {
    rmSync(join(home.run, SOCKET), { force: true });
  };
  remove();
  await byShortPath(home, (path) => once(server.listen(path).unref(), 'listening'));
  process.once('exit', remove);
}
