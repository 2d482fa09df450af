// One job, as systemd and as launchd are told of it.
import { build } from 'plist';

export interface Job {
  command: string[];
  folder: string;
  user: string;
  env: Record<string, string>;
  /** Where launchd, which has no journal, puts what goes wrong before the stack's own logs are open. */
  errorLog: string;
}

export const UNIT_NAME = 'consciousness-commons';
export const LAUNCHD_LABEL = 'org.consciousness-commons';

/** Longer than the supervisor gives its three parts together. */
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
# Only the supervisor is signalled. It stops the service, then Synapse, then PostgreSQL.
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
