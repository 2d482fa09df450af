import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { exitWithParents } from '../../../bin/launcher/parents.js';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { ToolError } from '../../../bin/launcher/tool-error.js';
import { isDiskFull, StartError } from '../config/start-error.ts';
import { registerA2a } from './commands/a2a.ts';
import { registerAdministration, registerUser } from './commands/administration.ts';
import { registerAgent, registerMcp, registerRunner } from './commands/agent.ts';
import { registerFederation } from './commands/federation.ts';
import { registerBackup, registerDemo, registerDoctor, registerRecovery } from './commands/operations.ts';
import { registerPrivacy } from './commands/privacy.ts';
import { registerResearch } from './commands/research.ts';
import { registerSchedules } from './commands/schedules.ts';
import { registerShell } from './commands/shell.ts';
import {
  registerCompose,
  registerRegistration,
  registerServe,
  registerUnattended,
  registerUp,
} from './commands/stack.ts';
import { registerWebhooks } from './commands/webhooks.ts';

const { description, version } = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8')) as {
  description: string;
  version: string;
};
const program = new Command('commons').description(description).version(version);

// A command imports what it needs when it runs, so that `--help` is quick.
for (const register of [
  registerUp,
  registerUnattended,
  registerDemo,
  registerUser,
  registerAgent,
  registerAdministration,
  registerPrivacy,
  registerBackup,
  registerMcp,
  registerA2a,
  registerShell,
  registerSchedules,
  registerResearch,
  registerWebhooks,
  registerFederation,
  registerRecovery,
  registerServe,
  registerRunner,
  registerRegistration,
  registerDoctor,
  registerCompose,
]) {
  register(program);
}

exitWithParents();
try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof StartError || error instanceof ToolError) console.error(`commons: ${error.message}`);
  else if (isDiskFull(error)) console.error('commons: the disk is full; free some space, and try again');
  else throw error;
  process.exit(1);
}
