import { existsSync, mkdirSync, statSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import { readEnvironment } from '../../config/environment.ts';
import { StartError } from '../../config/start-error.ts';
import { writePrivateFile } from '../private-file.ts';
import { forShell } from '../shell-word.ts';
import { type Home, homeAt } from '../stack/home.ts';
import { lastBasePort } from '../stack/service.ts';
import { type Job, LAUNCHD_LABEL, launchdFile, systemdUnit, UNIT_NAME } from './units.ts';

export interface UnitOptions {
  home: string;
  basePort?: number;
  element: boolean;
}

/** What finds the same tools as this command does. */
const INHERITED = ['PATH', 'HOME', 'XDG_CACHE_HOME'];

function jobFor(home: Home, { basePort, element }: UnitOptions): Job {
  // A first start by the system would fix the server name with nobody looking.
  if (!existsSync(home.serviceConfig))
    throw new StartError(
      `${home.root} has not run yet; start it once with \`commons up\`, or name another --home`,
    );
  const { uid, username } = userInfo();
  if (statSync(home.serviceConfig).uid !== uid)
    throw new StartError(`${home.root} belongs to another user; run this as that user, without sudo`);

  // The proxy and the agents know the ports of the last start.
  const port = basePort ?? lastBasePort(home);
  const flags = ['--home', home.root, '--base-port', String(port), ...(element ? [] : ['--no-element'])];
  const command = [process.execPath, join(packageRoot, 'bin/commons.js'), 'up', ...flags];
  const env: Job['env'] = {};
  for (const name of INHERITED) if (process.env[name]) env[name] = process.env[name];
  const unwritable = [...command, ...Object.values(env)].find((text) => /\p{Cc}/u.test(text));
  if (unwritable !== undefined)
    throw new StartError(`${JSON.stringify(unwritable)} has a control character, which a unit cannot hold`);
  return { command, env, folder: home.root, user: username, errorLog: join(home.logs, 'launchd.log') };
}

/** Writes both files into the data folder, and says how to install the one for this system. */
export function writeUnits(options: UnitOptions): void {
  const home = homeAt(options.home);
  const job = jobFor(home, options);
  const folder = home.units;
  const [unit, plist] = [join(folder, `${UNIT_NAME}.service`), join(folder, `${LAUNCHD_LABEL}.plist`)];
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writePrivateFile(unit, systemdUnit(job));
  writePrivateFile(plist, launchdFile(job));

  const steps =
    process.platform === 'darwin'
      ? [
          `sudo install -m 644 ${forShell(plist)} /Library/LaunchDaemons/`,
          `sudo launchctl bootstrap system /Library/LaunchDaemons/${LAUNCHD_LABEL}.plist`,
        ]
      : [
          `sudo install -m 644 ${forShell(unit)} /etc/systemd/system/`,
          // Otherwise logind removes PostgreSQL's shared memory when this user logs out.
          `sudo loginctl enable-linger ${forShell(job.user)}`,
          `sudo systemctl daemon-reload && sudo systemctl enable --now ${UNIT_NAME}`,
        ];
  console.log(
    `Wrote ${unit}\nand ${plist}.\n\nStop \`commons up\` if it runs, and then:\n  ${steps.join('\n  ')}`,
  );
  for (const { variable, path } of readEnvironment(process.env).keys())
    console.log(`\n${variable} is not carried over. Set ${path} in ${home.config}.`);
}
