#!/usr/bin/env node
// The `commons` command. It and `launcher/` are plain JavaScript without dependencies, because
// they run on Node 20 and before anything is installed.
import { pathToFileURL } from 'node:url';
import { ensureDashboard } from './launcher/dashboard.js';
import { ensureDependencies } from './launcher/dependencies.js';
import { handOver } from './launcher/hand-over.js';
import { findNode } from './launcher/node.js';
import { SERVICE_FLAGS } from './launcher/node-flags.js';
import { cliEntry } from './launcher/paths.js';
import { exitOnToolError } from './launcher/tool-error.js';
import { noteNpmParent } from './launcher/parents.js';

noteNpmParent();
const node = await findNode().catch(exitOnToolError);
await ensureDependencies(node, 'production').catch(exitOnToolError);

const args = process.argv.slice(2);
// Only these commands start a service.
if (['up', 'serve', 'demo'].includes(args[0] ?? '')) await ensureDashboard(node).catch(exitOnToolError);

if (args[0] === 'serve') {
  handOver(node, [...SERVICE_FLAGS, ...process.execArgv, cliEntry, ...args]);
} else if (node === process.execPath) {
  await import(pathToFileURL(cliEntry).href);
} else {
  handOver(node, [cliEntry, ...args]);
}
