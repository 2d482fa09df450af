import { accessSync, constants, statSync } from 'node:fs';
import { onPath } from '../../../bin/launcher/paths.js';
import { messageOf } from '../../client/errors.ts';
import { Client, type Handler, promptFor } from '../../client/index.ts';
import { StartError } from '../config/start-error.ts';
import { SYSTEM } from '../domain/ids.ts';
import { addAgent } from '../operations/add-agent.ts';
import { resolveTarget, type Target, type TargetOptions } from '../operations/target.ts';
import { outputOf } from '../runner/run-program.ts';
import { agentIdOf } from '../stack/agent-tokens.ts';
import { plainEnvironment } from '../stack/service.ts';
import { stopSignal } from '../stack/stop-signal.ts';
import { withClient } from './shell/connect.ts';
import { escapeControls, oneLine } from './shell/terminal.ts';

export interface RunOptions extends TargetOptions {
  text?: true;
  stream?: true;
  timeout: number;
  concurrency: number;
  lease: number;
}

function isRunnable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Checks the program first, because a misspelt name would use up the attempts of every waiting item. */
function assertRunnable(program: string): void {
  if ((program.includes('/') ? [program] : onPath(program)).some(isRunnable)) return;
  throw new StartError(
    oneLine(
      `cannot run ${JSON.stringify(program)}; name a program, or for a shell's line write: -- sh -c 'LINE'`,
    ),
  );
}

/** With the admin's token, the agent is added and gets its own. Any other token must be the agent's. */
async function targetOf(caller: Client, name: string, options: TargetOptions): Promise<Target> {
  const { instance_id } = await caller.request('GET /api/me');
  if (instance_id === SYSTEM) return addAgent(name, options);
  if (instance_id === agentIdOf(name)) return resolveTarget(options);
  throw new StartError(
    oneLine(`the token is ${instance_id}'s; give that of ${agentIdOf(name)}, or the admin's`),
  );
}

function handlerOf(command: string[], { url, token }: Target, options: RunOptions): Handler {
  // The program can call `commons send` as the agent. It inherits none of the service's settings.
  const env = { ...plainEnvironment(), COMMONS_URL: url, COMMONS_TOKEN: token };
  return async (item, { signal }) => {
    console.log(oneLine(`Item ${item.item_id}: ${item.kind} from ${item.message.sender_id}`));
    const input = `${options.text ? promptFor(item) : JSON.stringify(item)}\n`;
    const onStderr = (text: string) => process.stderr.write(escapeControls(text));
    const output = outputOf({ command, env, input, signal, onStderr, timeoutSeconds: options.timeout });
    return options.stream ? output : (await Array.fromAsync(output)).join('').trimEnd();
  };
}

export async function runAgent(name: string, command: string[], options: RunOptions): Promise<void> {
  assertRunnable(command[0] ?? '');
  await withClient(options, async (caller) => {
    const target = await targetOf(caller, name, options);
    const signal = stopSignal();
    console.log(`${agentIdOf(name)} is waiting at ${target.url}. Ctrl-C stops it.`);
    await new Client(target).serve(handlerOf(command, target, options), {
      signal,
      concurrency: options.concurrency,
      leaseSeconds: options.lease,
      onError: (error, item) => {
        console.error(oneLine(`commons: ${item ? `item ${item.item_id}: ` : ''}${messageOf(error)}`));
      },
    });
  });
}
