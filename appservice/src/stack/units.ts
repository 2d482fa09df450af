// Writes the systemd unit and the launchd file that run `commons up` from boot on.
import { existsSync, mkdirSync, statSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { build } from 'plist';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { loadHosted } from '../config/load.ts';
import { readEnvironment } from '../config/settings.ts';
import { StartError } from '../config/start-error.ts';
import { type Home, homeAt } from './home.ts';
import { readKeys } from './keys-file.ts';
import { missingKey } from './model-keys.ts';
import { writePrivateFile } from './private-file.ts';
import { lastBasePort } from './service.ts';
import { forShell } from './shell-word.ts';

export interface Job {
  command: string[];
  folder: string;
  user: string;
  env: Record<string, string>;
  /** launchd has no journal, so errors from before the stack's own logs are open go to this file. */
  errorLog: string;
}

export const UNIT_NAME = 'consciousness-commons';
export const LAUNCHD_LABEL = 'org.consciousness-commons';

/** This is longer than the supervisor needs to stop all its parts. */
const STOP_SECONDS = 60;
const RESTART_SECONDS = 10;
/** Each socket is an open file. */
const OPEN_FILES = 65_536;

// systemd.unit(5), systemd.syntax(7) and systemd.service(5): % names a specifier, and in a command $ a variable.
const literal = (text: string) => text.replaceAll('%', '%%');
const quoted = (text: string) => `"${literal(text).replace(/["\\]/g, '\\$&')}"`;
const argument = (text: string) => quoted(text).replaceAll('$', '$$$$');

export function systemdUnit({ command: [program = '', ...args], folder, user, env }: Job): string {
  return `[Unit]
Description=Consciousness Commons
After=network.target
StartLimitIntervalSec=0

[Service]
Type=exec
User=${literal(user)}
WorkingDirectory=${literal(folder)}/
Environment=${Object.entries(env)
    .map((pair) => quoted(pair.join('=')))
    .join(' ')}
ExecStart=${[quoted(program), ...args.map(argument)].join(' ')}
Restart=always
RestartSec=${RESTART_SECONDS}
# Only the supervisor is signalled. It stops its parts in order, and PostgreSQL last.
KillMode=mixed
TimeoutStopSec=${STOP_SECONDS}
# It also restarts a part that is killed for its memory, which need not take the others down.
OOMPolicy=continue
LimitNOFILE=${OPEN_FILES}
NoNewPrivileges=yes
SyslogIdentifier=commons

[Install]
WantedBy=multi-user.target
`;
}

export function launchdFile({ command, folder, user, env, errorLog }: Job): string {
  const text = build({
    Label: LAUNCHD_LABEL,
    UserName: user,
    WorkingDirectory: folder,
    EnvironmentVariables: env,
    ProgramArguments: command,
    RunAtLoad: true,
    KeepAlive: true,
    ThrottleInterval: RESTART_SECONDS,
    ExitTimeOut: STOP_SECONDS,
    // Otherwise launchd throttles its CPU and its disk.
    ProcessType: 'Interactive',
    SoftResourceLimits: { NumberOfFiles: OPEN_FILES },
    StandardErrorPath: errorLog,
  });
  return `${text}\n`;
}

export interface UnitOptions {
  home: string;
  basePort?: number;
  element: boolean;
}

/** With these variables, the unit finds the same tools as this command does. */
const INHERITED = ['PATH', 'HOME', 'XDG_CACHE_HOME'];

function jobFor(home: Home, { basePort, element }: UnitOptions): Job {
  // A first start fixes the server name for good, so a person should be there to see it.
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
  const saved = readKeys(home);
  for (const model of Object.values(loadHosted(home.config).models)) {
    const { variable } = missingKey(model, saved) ?? {};
    if (variable)
      console.log(`\n${variable} is not carried over. Put ${variable}=KEY in ${home.keys}, with mode 600.`);
  }
}
