import { join, relative } from 'node:path';
import { isCheckout, packageRoot } from '../../../bin/launcher/paths.js';
import { agentsToRun } from '../config/hosted.ts';
import type { Connection } from './connection.ts';
import { type Home, homeAt } from './home.ts';
import type { HostingState } from './hosting.ts';
import { forShell } from './shell-word.ts';

function aboutModel({ hosted, checks }: HostingState, commons: string, flag: string): string {
  const model = hosted.models.default;
  if (!model) {
    const option = process.env.npm_lifecycle_event === 'start' ? 'npm start -- --model' : '--model';
    return `No model is chosen for the CORE agents. Start again with \`${option} local\`, which needs no key, or with \`${option} PROVIDER:NAME\`.`;
  }
  const name = [model.provider, model.name].filter(Boolean).join(':');
  const check = checks.default;
  if (check?.status !== 'ok') {
    const why = check ? `${check.detail}\n  ${check.fix ?? ''}` : 'The runner could not check it.';
    return `The model ${name} has not answered:\n  ${why}\n  To check it again: ${commons} doctor${flag}`;
  }
  const thinking = Object.entries(agentsToRun(hosted)).filter(([, agent]) => agent.model === 'default');
  const [id] = thinking.find(([one]) => one === 'agent_reasoning') ?? thinking[0] ?? [];
  const advice = id ? ` Write this in the Blackboard room:\n  @${id} what can you help me with?` : '';
  return `The model ${name} answers.${advice}`;
}

/** The message after a start. It says where to log in, and suggests commands that can be pasted as they are. */
export function welcome(home: Home, connection: Connection, hosting: HostingState): string {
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

${aboutModel(hosting, commons, flag)}

Try next, in another terminal:
  ${commons} demo${flag}
  ${commons} user add ada${flag}

Settings are in ${home.config}, and logs in ${home.logs}.`;
}
