import { join } from 'node:path';
import { ensureDashboard } from '../../../../bin/launcher/dashboard.js';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import { scratchFolder, onCleanup } from '../cleanup.ts';
import { startCluster } from '../cluster.ts';

/** Workers inherit the environment, which is how they learn of the cluster and the folder. */
export default async function globalSetup(): Promise<void> {
  process.env.NODE_COMPILE_CACHE ??= join(packageRoot, 'node_modules/.cache/node');
  await ensureDashboard(process.execPath);
  const cluster = await startCluster({ durable: false });
  onCleanup(() => cluster.stop());
  process.env.TEST_CLUSTER = JSON.stringify(cluster);
  process.env.TEST_RUN_FOLDER = scratchFolder('commons-test');
}
