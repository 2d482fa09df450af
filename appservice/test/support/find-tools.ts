// The programs that a few tests run. Each is fetched when it is first asked for, and fetch-tools.ts asks for all.
import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { installFromCondaForge, installTool } from '../../../bin/launcher/install.js';
import { onPath, packageRoot, toolCache } from '../../../bin/launcher/paths.js';
import { ToolError } from '../../../bin/launcher/tool-error.js';
import { OLDEST_SYNAPSE } from '../../src/matrix/synapse-admin.ts';
import { findElement, type FoundElement } from '../../src/stack/find-element.ts';
import { findSynapse, SYNAPSE_VERSION } from '../../src/stack/find-synapse.ts';
import { fetchFromHub } from '../../src/stack/hugging-face.ts';
import { findOrInstall } from './find-debian.ts';

async function fromCondaForge(program: string, spec: string): Promise<string> {
  const folder = join(toolCache(), spec.replace('=', '-'));
  const byHand = `conda create --prefix ${folder} -c conda-forge ${spec}`;
  await installFromCondaForge(folder, { title: program, spec, byHand });
  return join(folder, 'bin', program);
}

/** A program in a Python environment that holds this package, and any `others`. */
export async function fromPyPi(
  program: string,
  name: string,
  version: string,
  ...others: string[]
): Promise<string> {
  const folder = join(toolCache(), `${name.replace(/\[.*/, '')}-${version}`);
  await installTool(folder, {
    title: `${name} ${version} from PyPI`,
    steps: async (run) => {
      await run(await findSynapse(), ['-m', 'venv', folder]);
      await run(join(folder, 'bin/python'), ['-m', 'pip', 'install', `${name}==${version}`, ...others]);
    },
  });
  return join(folder, 'bin', program);
}

export const findNginx = () => fromCondaForge('nginx', 'nginx=1');
export const findRedis = () => fromCondaForge('redis-server', 'redis-server=8');
/** The oldest Node that the package promises to install and run on. */
export const findOldestNode = () => fromCondaForge('node', 'nodejs=20');
export const findCompose = () => fromCondaForge('docker-compose', 'docker-compose');
/** The Python of the oldest Synapse that the Commons supports. */
export const findOldestSynapse = () => fromPyPi('python', 'matrix-synapse', OLDEST_SYNAPSE);
export const findSchemathesis = () => fromPyPi('schemathesis', 'schemathesis', '4.32.5');
export const findPythonWithGguf = () => fromPyPi('python', 'gguf', '0.19.0');
export const findPythonWithMcp = () => fromPyPi('python', 'mcp', '2.4.1');
export const findPythonWithA2a = () => fromPyPi('python', 'a2a-sdk[http-server]', '1.4.1', 'uvicorn==0.58.0');
export const findPythonWithNio = () => fromPyPi('python', 'matrix-nio[e2e]', '0.26.0');
export const findPythonWithPandas = () => fromPyPi('python', 'pandas', '3.1.2', 'matplotlib==3.11.2');

/** A real coding assistant that speaks ACP, and takes any OpenAI-compatible endpoint. It is a script for Node. */
export async function findQwenCode(): Promise<string> {
  const version = '0.24.4';
  const folder = join(toolCache(), `qwen-code-${version}`);
  await installTool(folder, {
    title: `Qwen Code ${version} from npm`,
    steps: (run) =>
      run('npm', [
        'install',
        '--prefix',
        folder,
        '--ignore-scripts',
        '--omit=optional',
        `@qwen-code/qwen-code@${version}`,
      ]),
  });
  return join(folder, 'node_modules/@qwen-code/qwen-code/cli.js');
}

const SMALL_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';

/** A real model that is small enough for a test. It is published as safetensors, so its GGUF is made here. */
export async function findSmallModel(): Promise<string> {
  const folder = join(toolCache(), 'smollm2-135m');
  const file = join(folder, 'smollm2.gguf');
  await installTool(folder, {
    title: `${SMALL_MODEL} as a GGUF`,
    steps: async (run) => {
      const python = await findPythonWithGguf();
      for (const part of ['config.json', 'tokenizer.json', 'tokenizer_config.json'])
        await fetchFromHub(`${SMALL_MODEL}/${part}`);
      const weights = await fetchFromHub(`${SMALL_MODEL}/model.safetensors`);
      mkdirSync(folder);
      await run(python, [join(packageRoot, 'appservice/test/support/to-gguf.py'), dirname(weights), file]);
    },
  });
  return file;
}

/** Synapse's `redis` extra, in a folder of its own so that the Synapse of `commons up` stays as it is. */
export async function findRedisLibraries(): Promise<string> {
  const folder = join(toolCache(), `synapse-${SYNAPSE_VERSION}-redis`);
  await installTool(folder, {
    title: "Synapse's Redis libraries from PyPI",
    steps: async (run) =>
      run(await findSynapse(), [
        ...['-m', 'pip', 'install', '--no-deps', '--target', folder],
        ...['txredisapi>=1.4.12,<1.6', 'hiredis', 'six'],
      ]),
  });
  return folder;
}

/** It exists only for Linux. */
export async function findSystemdAnalyze(): Promise<string> {
  const found = await findOrInstall({
    title: 'systemd-analyze',
    packages: ['systemd'],
    find: () => onPath('systemd-analyze')[0],
  });
  if (found) return found;
  throw new ToolError('a test of the systemd unit needs systemd-analyze; run: sudo apt install systemd');
}

/** The build that `ELEMENT_WEB_DIR` names. The release that `commons up` downloads has other controls than the tests know. */
export async function findRealElement(): Promise<FoundElement> {
  const source = [process.env.ELEMENT_WEB_DIR, process.env.COMMONS_ELEMENT_SOURCE].find(Boolean);
  return source ? findElement({ source, sha256: null }) : { missing: 'they need a build of Element 1.11.88' };
}

/** conda-forge has none. */
export async function findPgBouncer(): Promise<string> {
  const found = await findOrInstall({
    title: 'PgBouncer',
    packages: ['pgbouncer'],
    find: () => [...onPath('pgbouncer'), '/usr/sbin/pgbouncer'].find((file) => existsSync(file)),
  });
  if (found) return found;
  throw new ToolError('a test needs PgBouncer; run: sudo apt install pgbouncer, or brew install pgbouncer');
}

/** conda-forge has none. */
export async function findAlertmanager(): Promise<string> {
  const found = await findOrInstall({
    title: 'Alertmanager',
    packages: ['prometheus-alertmanager'],
    find: () => [...onPath('alertmanager'), ...onPath('prometheus-alertmanager')][0],
  });
  if (found) return found;
  throw new ToolError(
    'a test needs Alertmanager; run: sudo apt install prometheus-alertmanager, or put its release on the PATH',
  );
}

/** The programs with which a test makes hosts of its own, and calls them. */
export async function findNetworkTools(): Promise<void> {
  const packages = { ip: 'iproute2', dnsmasq: 'dnsmasq-base', curl: 'curl', openssl: 'openssl' };
  for (const [program, name] of Object.entries(packages)) {
    if (!(await findOrInstall({ title: program, packages: [name], find: () => onPath(program)[0] })))
      throw new ToolError(
        `a test of federation between hosts needs ${program}; run: sudo apt install ${name}`,
      );
  }
}
