import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import { findPythonForClient } from '../../../scripts/python/tools.ts';
import { Command } from '../../support/command.ts';
import type { FaultProxy } from '../../support/fault-proxy.ts';
import { onTestEnd, scratchFolder, until } from '../../support/index.ts';
import type { Member, Setting } from '../setting.ts';

export const KINDS = ['sync', 'async'] as const;
export type Kind = (typeof KINDS)[number];

export interface ProxiedSetting extends Setting {
  proxy: FaultProxy;
  proxyUrl: string;
}

let installed: Promise<{ program: string; PYTHONPATH: string }> | undefined;

/** The tests run what pip makes of the folder, and not the folder itself. */
async function install() {
  const [program, PYTHONPATH] = [await findPythonForClient(), scratchFolder()];
  const { code, stderr } = await new Command([
    ...[program, '-m', 'pip', 'install', '--no-index', '--no-deps', '--no-build-isolation'],
    ...['--target', PYTHONPATH, join(packageRoot, 'python')],
  ]).ended;
  if (code !== 0) throw new Error(stderr);
  return { program, PYTHONPATH };
}

/** Runs a script, by its path from this folder, until the test ends. */
export async function python(script: string, args: string[], env?: NodeJS.ProcessEnv): Promise<Command> {
  const { program, PYTHONPATH } = await (installed ??= install());
  const cwd = join(packageRoot, 'appservice/test/client/python');
  const command = new Command([program, script, ...args], { cwd, env: { ...env, PYTHONPATH } });
  onTestEnd(() => command.signal('SIGKILL'));
  return command;
}

interface AgentEvent {
  event: 'begun' | 'stopped' | 'error' | 'outage';
}

/** Runs agent.py as this member. */
export async function pythonAgent(
  kind: Kind,
  { env }: Pick<Member, 'env'>,
  options: { lease?: number; concurrency?: number } = {},
) {
  const gate = join(scratchFolder(), 'gate');
  const command = await python('agent.py', [kind, gate, JSON.stringify(options)], env);
  const events = (name: AgentEvent['event']) =>
    [...command.output.matchAll(/^(\{"event".*)\n/gm)]
      .map(([, line = '']) => JSON.parse(line) as AgentEvent)
      .filter(({ event }) => event === name);
  return {
    command,
    events,
    has: (name: AgentEvent['event'], times = 1) =>
      until(`${name} ${times} time(s)`, () => events(name).length >= times, { seen: () => command.output }),
    /** Lets every handler go on, from now on. */
    open() {
      writeFileSync(gate, '');
    },
  };
}

export async function sayInTask(asker: Member, task_id: string, content: string): Promise<void> {
  const { channel_id } = await asker.request('GET /api/tasks/{task_id}', { task_id });
  await asker.send(channel_id, content);
}
