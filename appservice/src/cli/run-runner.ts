// `commons runner`: finds the config and the Commons, and has the runner follow the file.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { rest } from '../../client/timing.ts';
import { agentsToRun } from '../config/hosted.ts';
import { hostedIn, loadConfig, loadHosted } from '../config/load.ts';
import { StartError } from '../config/start-error.ts';
import { openLog } from '../log.ts';
import { checkModels } from '../operations/doctor/models.ts';
import { checkRemoteAgents } from '../operations/doctor/remote-agents.ts';
import { resolveTarget, type Target } from '../operations/target.ts';
import { CORE_ROLES } from '../runner/core/index.ts';
import { Runner } from '../runner/runner.ts';
import { homeAt } from '../stack/home.ts';
import { answerChecks } from '../stack/runner-socket.ts';
import { stopSignal } from '../stack/stop-signal.ts';

const POLL_MS = 250;

export interface RunnerOptions {
  config?: string;
  home: string;
  url?: string;
  token?: string;
}

/** The admin token is read at each connection, so a rotation needs no restart. */
function adminAccess({ config: file, home, url, token }: RunnerOptions): () => Promise<Target> {
  if (file === undefined || (url && token)) return () => resolveTarget({ home, url, token });
  let last = loadConfig({ file, env: process.env });
  return () => {
    try {
      last = loadConfig({ file, env: process.env });
    } catch {
      // A broken file has been reported, and the last good one holds.
    }
    return resolveTarget({ home, url: url ?? last.appservice.url, token: token ?? last.api.admin_token });
  };
}

/**
 * Calls `apply` at once, and after each change when the file has stopped changing. Polling also sees a file that is
 * replaced or mounted.
 */
async function follow(file: string, signal: AbortSignal, apply: () => Promise<void>): Promise<void> {
  const read = () => {
    try {
      return readFileSync(file, 'latin1');
    } catch {
      return null;
    }
  };
  let applied = read();
  await apply();
  for (let last = applied; !signal.aborted;) {
    const now = read();
    if (now === last && now !== applied) {
      applied = now;
      await apply();
    }
    last = now;
    await rest(POLL_MS, signal);
  }
}

export async function runRunner(options: RunnerOptions): Promise<void> {
  const file = resolve(options.config ?? homeAt(options.home).config);
  const signal = stopSignal();
  const log = openLog({ level: 'info' });
  const runner = new Runner({
    admin: adminAccess(options),
    env: process.env,
    folder: dirname(file),
    mcpCommand: [process.execPath, join(packageRoot, 'bin/commons.js'), 'mcp'],
    roles: CORE_ROLES,
    log,
  });
  let hasStarted = false;
  let hosted = loadHosted(file);
  const home = homeAt(options.home);
  // A broken file leaves the agents as they were, so the last good one is checked then.
  const check = async () => {
    const now = hostedIn(file) ?? hosted;
    const [models, remotes] = await Promise.all([
      checkModels(now, process.env, home),
      checkRemoteAgents(now, process.env),
    ]);
    return { ...models, ...remotes };
  };
  if (options.config === undefined && existsSync(home.run)) await answerChecks(home, check);
  await follow(file, signal, async () => {
    try {
      hosted = loadHosted(file);
      const agents = agentsToRun(hosted);
      await runner.apply(agents, hosted.models);
      log.info({ agents: Object.keys(agents) }, hasStarted ? 'config applied' : 'runner started');
      hasStarted = true;
    } catch (error) {
      if (!(hasStarted && error instanceof StartError)) throw error;
      log.error(`the agents stay as they were, since the config is broken: ${error.message}`);
    }
  });
  await runner.stop();
}
