// The earlier releases, as programs that a test can run.
import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { installTool } from '../../../bin/launcher/install.js';
import { environmentFor } from '../../../bin/launcher/node.js';
import { packageRoot, toolCache } from '../../../bin/launcher/paths.js';
import { ToolError } from '../../../bin/launcher/tool-error.js';
import { type Answer, Api, type Fields } from './api.ts';
import { Command } from './command.ts';

/** The commit of each release, oldest first. The tests in `release/` hold today's code to every one. */
export const RELEASES = ['e8d24a9'] as const;

/** A folder in the tool cache with the release's files, from this repository's history, and its own dependencies. */
export async function findRelease(commit: string): Promise<string> {
  const folder = join(toolCache(), `release-${commit}`);
  await installTool(folder, {
    title: `release ${commit}`,
    steps: async (run) => {
      if (spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: packageRoot }).status !== 0) {
        throw new ToolError(
          `the tests run release ${commit}, which is not in this clone's history; in a shallow clone, run: git fetch --unshallow`,
        );
      }
      const archive = join(folder, 'release.tar');
      mkdirSync(folder);
      await run('git', ['archive', '--output', archive, commit], { cwd: packageRoot });
      await run('tar', ['-xf', archive], { cwd: folder });
      rmSync(archive);
      const env = { ...environmentFor(process.execPath), SKIP_BUILD: '1' };
      await run('npm', ['ci', '--omit=dev'], { cwd: folder, env });
    },
  });
  return folder;
}

/** Starts the `commons` command of the release or checkout in this folder. */
export const commonsIn = (folder: string, args: string[], env?: NodeJS.ProcessEnv) =>
  new Command([process.execPath, join(folder, 'bin/commons.js'), ...args], { env });

/** Calls a release's API. Its answers are not held to today's OpenAPI document, which may promise more. */
export class ReleaseApi extends Api {
  override async request<Body = Fields>(
    method: string,
    path: string,
    body?: unknown,
    headers?: Record<string, string>,
  ): Promise<Answer<Body>> {
    const response = await fetch(this.url + path, {
      method,
      body: Buffer.isBuffer(body) ? body : JSON.stringify(body),
      headers: {
        'content-type': 'application/json',
        ...(this.token !== undefined && { authorization: `Bearer ${this.token}` }),
        ...headers,
      },
    });
    return { status: response.status, body: (await response.json()) as Body, headers: response.headers };
  }
}

interface Inbox {
  items?: { thread?: { message_id: string }[] }[];
}

/** An inbox item now brings more of its conversation. This keeps only the messages that an earlier answer had. */
export function withEarlierThreads(answer: object, earlier: unknown): object {
  const [{ items }, before] = [answer as Inbox, earlier as Inbox];
  if (!items?.every((item) => item.thread)) return answer;
  const had = (index: number, id: string) =>
    before.items?.[index]?.thread?.some((one) => one.message_id === id);
  return {
    ...answer,
    items: items.map((item, index) => ({
      ...item,
      thread: item.thread?.filter((one) => had(index, one.message_id)),
    })),
  };
}
