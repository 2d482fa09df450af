import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadConfig } from '../config/load.ts';
import { StartError } from '../config/start-error.ts';
import { withSynapseAdmin } from './accounts.ts';
import type { Address, Addresses } from './addresses.ts';
import { ensureCommonsDatabase } from './databases.ts';
import { elementConfig, elementSetup } from './element.ts';
import { openHome, rememberPublicUrl } from './home-config.ts';
import { homeAt, makeHome } from './home.ts';
import { readInstallation } from './installation.ts';
import { chooseModel, type ModelOptions } from './model-choice.ts';
import { writePrivateFile } from './private-file.ts';
import { adviceOnName, writeProxyFile } from './proxy.ts';
import { writeServiceConfig } from './service.ts';
import { configureHome } from './synapse.ts';
import { stampVersions } from './versions.ts';

/** Where docker-compose.yml publishes it. */
const LOCAL_ELEMENT_URL = 'http://127.0.0.1:8000';

export interface ContainerOptions extends Addresses, ModelOptions {
  model?: string;
  home: string;
  element?: Address;
  serverName?: string;
  publicUrl?: string;
}

/** Compose passes a variable that is not set as empty text. */
const given = (text: string | undefined) => (text === '' ? undefined : text);

/** Writes each container's files into a folder of its own, so that it mounts only the secrets that it needs. */
export async function configureContainers(options: ContainerOptions): Promise<void> {
  const home = makeHome(options.home);
  mkdirSync(home.databaseSecret, { recursive: true, mode: 0o700 });
  const [model, modelUrl, modelKeyEnv] = [options.model, options.modelUrl, options.modelKeyEnv].map(given);
  await chooseModel(home, { model, modelUrl, modelKeyEnv });
  const names = { serverName: given(options.serverName), publicUrl: given(options.publicUrl) };
  const { installation, addresses, config } = openHome(home, names, () => options);
  configureHome(home, installation, config, addresses);
  writeServiceConfig(home, config);
  stampVersions(home);

  if (names.publicUrl !== undefined) rememberPublicUrl(home, config);
  writeProxyFile(home, config, addresses, options.element);
  const advice = adviceOnName(config, addresses);
  if (advice) console.log(advice);

  // This file is not private: Element's web server runs as another user, and serves it to everyone.
  const elementFolder = join(home.root, 'element');
  mkdirSync(elementFolder, { recursive: true });
  writeFileSync(
    join(elementFolder, 'config.json'),
    JSON.stringify(elementConfig(elementSetup(config, LOCAL_ELEMENT_URL))),
  );

  writePrivateFile(join(home.databaseSecret, 'password'), installation.database_password);
}

export async function provisionContainers(folder: string): Promise<void> {
  const home = homeAt(folder);
  const installation = readInstallation(home);
  if (!installation)
    throw new StartError(`${home.root} is not set up; run \`commons compose configure\` first`);
  const config = loadConfig({ file: home.serviceConfig, env: {} });
  await ensureCommonsDatabase(config.database.url);
  writeServiceConfig(home, await withSynapseAdmin(home, installation, config));
}
