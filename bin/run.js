// Runs Node 24 with the development dependencies installed, whichever Node started it. The npm
// scripts go through here, so that they work in a fresh clone.
import { ensureDependencies } from './launcher/dependencies.js';
import { handOver } from './launcher/hand-over.js';
import { findNode } from './launcher/node.js';
import { exitOnToolError } from './launcher/tool-error.js';

const node = await findNode().catch(exitOnToolError);
await ensureDependencies(node, 'development').catch(exitOnToolError);
handOver(node, process.argv.slice(2));
