import { join, relative } from 'node:path';
import { isCheckout, packageRoot } from '../../../bin/launcher/paths.js';
import type { Connection } from './connection.ts';
import { type Home, homeAt } from './home.ts';
import { forShell } from './shell-word.ts';

/** The message after a start. It says where to log in, and suggests commands that can be pasted as they are. */
export function welcome(home: Home, connection: Connection): string {
  const { public_url, element_url, human } = connection;
  const [api_url, homeserver_url] = [
    public_url ?? connection.api_url,
    public_url ?? connection.homeserver_url,
  ];
  const launcher = relative(process.cwd(), join(packageRoot, 'bin/commons.js'));
  const commons = isCheckout ? forShell(launcher.startsWith('.') ? launcher : `./${launcher}`) : 'commons';
  const flag = home.root === homeAt('.commons').root ? '' : ` --home ${forShell(home.root)}`;
  // The password is shown only on a terminal, because other output tends to be kept in a journal or a CI log.
  const password = process.stdout.isTTY ? human.password : 'human.password in connection.json';
  const client = element_url
    ? `People log in to Element, or to the homeserver with any Matrix client:\n  Element      ${element_url}`
    : 'People log in with any Matrix client. On its login screen, change the homeserver to this one:';
  return `
The Commons is ready. Ctrl-C stops it.

${client}
  Homeserver   ${homeserver_url}
  User         ${human.user_id}
  Password     ${password}
  Dashboard    ${api_url}/dashboard

Agents use the API:
  Address      ${api_url}
  Admin token  admin_token in ${home.connection}

Try next, in another terminal:
  ${commons} demo${flag}
  ${commons} user add ada${flag}

Settings are in ${home.config}, and logs in ${home.logs}.`;
}
