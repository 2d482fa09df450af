// CI runs this before the tests, so that no test's timeout covers a download.
import { exitOnToolError } from '../../../bin/launcher/tool-error.js';
import { findMypy, findPythonForClient, findRuff, findTypeGenerator } from '../../scripts/python/tools.ts';
import { findLocalModel } from '../../src/features/search/local-model.ts';
import { findPostgres } from '../../src/stack/find-postgres.ts';
import { findSynapse } from '../../src/stack/find-synapse.ts';
import { findLlamaServer } from '../../src/stack/local-model.ts';
import { whyNoNamespaces } from '../stack/hosts/network.ts';
import { findCaddy } from './find-caddy.ts';
import { findChromium } from './find-chromium.ts';
import {
  findAlertmanager,
  findCompose,
  findNetworkTools,
  findNginx,
  findOldestNode,
  findOldestSynapse,
  findPgBouncer,
  findPythonWithA2a,
  findPythonWithMcp,
  findPythonWithNio,
  findPythonWithPandas,
  findQwenCode,
  findRealElement,
  findRedis,
  findRedisLibraries,
  findSchemathesis,
  findSmallModel,
  findSystemdAnalyze,
} from './find-tools.ts';
import { findRelease, RELEASES } from './releases.ts';

async function inTurn(finders: (() => Promise<unknown>)[]): Promise<void> {
  for (const find of finders) await find();
}

async function fetchElement(): Promise<void> {
  const element = await findRealElement();
  if ('missing' in element)
    console.error(
      `The tests in real Element will be skipped: ${element.missing}, and ELEMENT_WEB_DIR is not set.`,
    );
}

// PostgreSQL comes alone, since installing it changes the umask for a while. Then each package manager has one queue.
await findPostgres(undefined)
  .then(() =>
    Promise.all([
      inTurn([
        findSynapse,
        findRedisLibraries,
        findSchemathesis,
        findPythonWithMcp,
        findPythonWithA2a,
        findPythonWithNio,
        findPythonWithPandas,
        findTypeGenerator,
        findRuff,
        findMypy,
        findPythonForClient,
        findSmallModel,
        findOldestSynapse,
      ]),
      inTurn([findCaddy, findNginx, findRedis, findOldestNode, findQwenCode, findLlamaServer, findCompose]),
      inTurn([
        findChromium,
        findPgBouncer,
        findAlertmanager,
        ...(process.platform === 'linux' ? [findSystemdAnalyze] : []),
        ...(whyNoNamespaces() === null ? [findNetworkTools] : []),
      ]),
      inTurn(RELEASES.map((commit) => () => findRelease(commit))),
      fetchElement(),
      findLocalModel(),
    ]),
  )
  .catch(exitOnToolError);
