import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import { scratchFolder, onCleanup } from '../cleanup.ts';
import { startCluster } from '../cluster.ts';

/** Node writes the cache when a process exits, and most services of a run are killed. So one is loaded here. */
async function warmCompileCache(): Promise<void> {
  process.env.NODE_COMPILE_CACHE ??= join(packageRoot, 'node_modules/.cache/node');
  // A service that cannot load is for the tests to report.
  await promisify(execFile)(process.execPath, [join(packageRoot, 'appservice/src/main.ts')]).catch(
    () => undefined,
  );
}

/** Workers inherit the environment, which is how they learn of the cluster and the folder. */
export default async function globalSetup(): Promise<void> {
  const [cluster] = await Promise.all([startCluster({ durable: false }), warmCompileCache()]);
  onCleanup(() => cluster.stop());
  process.env.TEST_CLUSTER = JSON.stringify(cluster);
  process.env.TEST_RUN_FOLDER = scratchFolder('commons-test');
}
