// Finds the database for the commands on SQL logins, and prints their results.
import type { Config } from '../config/schema.ts';
import { addLogin, listLogins, removeLogin } from '../operations/sql-logins.ts';
import { type Location, withServers } from '../operations/with-servers.ts';
import { stopSignal } from '../stack/stop-signal.ts';
import { listText, show } from './shell/terminal.ts';

export type LoginOptions = Location & { json?: true; privateChannels?: true };

const withConfig = <Result>(options: Location, work: (config: Config) => Promise<Result>): Promise<Result> =>
  withServers(options, {
    exclusive: false,
    signal: stopSignal(),
    ifInterrupted: () => '`commons research login list` shows what there is',
    work,
  });

export async function add(name: string, options: LoginOptions): Promise<void> {
  const how = { privateChannels: options.privateChannels ?? false, ownsServer: options.config === undefined };
  show(options, await withConfig(options, (config) => addLogin(config, name, how)), ({ role, scope, url }) =>
    [`${role} can read the ${scope}. Its password is not shown again.`, url].join('\n'),
  );
}

export async function list(options: LoginOptions): Promise<void> {
  show(options, { logins: await withConfig(options, listLogins) }, ({ logins }) =>
    listText(logins, ({ role, scope }) => `${role} can read the ${scope}.`, 'There are no logins.'),
  );
}

export async function remove(name: string, options: LoginOptions): Promise<void> {
  const role = await withConfig(options, (config) => removeLogin(config, name));
  show(options, { role }, () => `Removed ${role}, and ended its sessions.`);
}
