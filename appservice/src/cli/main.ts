import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { exitWithParents } from '../../../bin/launcher/parents.js';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { ToolError } from '../../../bin/launcher/tool-error.js';
import { StartError } from '../config/start-error.ts';
import { registerAdministration } from './commands/administration.ts';
import { registerAgent } from './commands/agent.ts';
import { registerBackup } from './commands/backup.ts';
import { registerCompose } from './commands/compose.ts';
import { registerDemo } from './commands/demo.ts';
import { registerDoctor } from './commands/doctor.ts';
import { registerFederation } from './commands/federation.ts';
import { registerMcp } from './commands/mcp.ts';
import { registerPrivacy } from './commands/privacy.ts';
import { registerRecovery } from './commands/recovery.ts';
import { registerRegistration } from './commands/registration.ts';
import { registerServe } from './commands/serve.ts';
import { registerShell } from './commands/shell.ts';
import { registerUnattended } from './commands/unattended.ts';
import { registerUp } from './commands/up.ts';
import { registerUser } from './commands/user.ts';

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
  registerShell,
  registerFederation,
  registerRecovery,
  registerServe,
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
  if (!(error instanceof StartError || error instanceof ToolError)) throw error;
  console.error(`commons: ${error.message}`);
  process.exit(1);
}
