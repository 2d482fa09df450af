import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { parse } from 'yaml';
import { loadConfig } from '../../config/load.ts';
import { readConfigFile } from '../../config/read-file.ts';
import { StartError } from '../../config/start-error.ts';
import { SYNAPSE_YAML } from '../../config/synapse-yaml.ts';
import { isFree, localAddresses } from '../../stack/addresses.ts';
import { managedSettings } from '../../stack/home-config.ts';
import { type Home, homeAt, inContainers } from '../../stack/home.ts';
import { readInstallation } from '../../stack/installation.ts';
import { lockHolder, ownerWasKilled, refuseCopy } from '../../stack/owner.ts';
import { readServiceConfig } from '../../stack/service.ts';
import { forShell } from '../../stack/shell-word.ts';
import { examineDatabase } from './database.ts';
import { type Finding, fine, type Deployment, type CheckResult, wrong } from './finding.ts';
import { examineBackups } from './growth.ts';
import { examineHomeserver, REGISTER } from './homeserver.ts';
import { examineFolderRunner, examineRunner } from './runner.ts';
import { examineService } from './service.ts';

export interface DoctorOptions {
  home: string;
  config?: string;
  registration?: string;
}

/** A file that cannot be used is a finding like any other. */
function orWrong<Result>(read: () => Result, fix: string): Result | CheckResult {
  try {
    return read();
  } catch (error) {
    if (error instanceof StartError) return wrong(error.message, fix);
    throw error;
  }
}

/** A data folder runs on the config that its last start merged. The next start reads `config.yaml` again. */
function inFolder(folder: string): { deployment: Deployment; config: CheckResult } {
  const home = homeAt(folder);
  const installation = readInstallation(home);
  if (!installation || !existsSync(home.serviceConfig))
    throw new StartError(`no Commons has been started in ${home.root}`);
  refuseCopy(home);
  const running = readServiceConfig(home);
  const deployment = {
    config: { ...running, api: { ...running.api, admin_token: installation.admin_token } },
    restart: `Stop the stack if it runs, and start it with \`commons up --home ${forShell(home.root)}\`. Its logs are in ${home.logs}.`,
  };
  const config = orWrong(() => {
    const managed = managedSettings(installation, localAddresses(running.api.port - 1));
    loadConfig({ file: home.config, env: process.env, managed });
    return fine(`${home.config} is valid.`);
  }, 'Correct it, or the next start will fail.');
  return { deployment, config };
}

/**
 * Compares the registration file itself, because no response of the homeserver shows all of it, such as
 * whether typing is pushed.
 */
async function compareRegistration(file: string, { config, restart }: Deployment): Promise<CheckResult> {
  const { renderRegistration } = await import('../../stack/templates.ts');
  const wanted = parse(renderRegistration(config), SYNAPSE_YAML) as Record<string, unknown>;
  return orWrong(() => {
    const held = readConfigFile(file, SYNAPSE_YAML).toJS() as Record<string, unknown> | null;
    // An earlier release made the bot the sender, and that still works.
    if (held?.sender_localpart === config.appservice.prefix) wanted.sender_localpart = held.sender_localpart;
    const differing = Object.keys(wanted).filter((key) => !isDeepStrictEqual(held?.[key], wanted[key]));
    return differing.length === 0
      ? fine(`${file} fits the config.`)
      : wrong(`${file} differs from the config in ${differing.join(', ')}.`, restart ?? REGISTER);
  }, 'Name a registration file that you can read.');
}

/** A copy of a stopped folder has its secrets too, so whichever of the two runs would pass every check. */
async function checkPortsAreOwn(home: Home, { config }: Deployment): Promise<CheckResult | undefined> {
  if (inContainers(home) || (existsSync(home.connection) && !ownerWasKilled(home))) return undefined;
  if (lockHolder(home) !== undefined || (await isFree(config.api.port))) return undefined;
  return wrong(
    `No Commons is running in ${home.root}, and something else listens on its port ${config.api.port}.`,
    `Start it with \`commons up --home ${forShell(home.root)}\` and another --base-port.`,
  );
}

export async function examine({ home, config: file, registration }: DoctorOptions): Promise<Finding[]> {
  const opened =
    file === undefined
      ? orWrong(
          () => inFolder(home),
          'Name a data folder with --home, or the config of `commons serve` with --config.',
        )
      : orWrong(
          () => ({
            deployment: { config: loadConfig({ file, env: process.env }), restart: null },
            config: fine(`${file} is valid.`),
          }),
          'Correct it. `commons registration --generate-secrets` adds any secret that is missing.',
        );
  if ('status' in opened) return [{ check: 'config', ...opened }];

  const { deployment, config } = opened;
  const portFault = file === undefined ? await checkPortsAreOwn(homeAt(home), deployment) : undefined;
  if (portFault)
    return [
      { check: 'config', ...config },
      { check: 'service', ...portFault },
    ];
  const parts = await Promise.all([
    ...[examineDatabase, examineBackups, examineHomeserver, examineService].map((one) => one(deployment)),
    file === undefined ? examineFolderRunner(homeAt(home), deployment) : examineRunner(deployment),
  ]);
  if (registration !== undefined) parts.push({ file: await compareRegistration(registration, deployment) });
  return [{ config }, ...parts]
    .flatMap(Object.entries<CheckResult>)
    .map(([check, result]) => ({ check, ...result }));
}
