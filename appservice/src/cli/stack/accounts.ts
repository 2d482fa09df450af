import { z } from 'zod';
import type { Config } from '../../config/schema.ts';
import type { Home } from './home.ts';
import { HomeserverClient, type Session } from './homeserver-client.ts';
import { type Installation, saveInstallation } from './installation.ts';

const FIRST_PERSON = 'operator';

export interface Login {
  user_id: string;
  password: string;
}

const clientFor = (config: Config, installation: Installation) =>
  new HomeserverClient(config.homeserver.url, installation.synapse.registration_shared_secret);

/** Makes sure that the installation has a working Synapse admin token, and returns the config with it. */
export async function withSynapseAdmin(
  home: Home,
  installation: Installation,
  config: Config,
): Promise<Config> {
  const client = clientFor(config, installation);
  const admin = installation.synapse_admin;
  if (admin.token === null || !(await client.accepts(admin.token))) {
    // A hyphen, because names with an underscore belong to agents.
    const name = `${config.appservice.prefix.replace(/^_+/, '')}-admin`;
    admin.token = (
      await client.registerOrLogIn({ name, password: admin.password, admin: true })
    ).access_token;
    saveInstallation(home, installation);
  }
  return { ...config, homeserver: { ...config.homeserver, admin_token: admin.token } };
}

/** Makes the first account once. What its owner does later, such as leaving a room, is left alone. */
export async function ensureFirstPerson(
  home: Home,
  installation: Installation,
  config: Config,
  waitFor: (probe: () => Promise<boolean>) => Promise<unknown>,
): Promise<Login> {
  const person = installation.first_person;
  const user_id = `@${FIRST_PERSON}:${installation.server_name}`;
  if (!person.joined) {
    const client = clientFor(config, installation);
    await settleIn(
      client,
      await client.registerOrLogIn({ name: FIRST_PERSON, password: person.password }),
      config,
    );
    await waitFor(() => isOnBlackboard(config, user_id));
    person.joined = true;
    saveInstallation(home, installation);
  }
  return { user_id, password: person.password };
}

/** The aliases of the space and the rooms that every new account joins. */
export const defaultRooms = ({ appservice, homeserver }: Config): string[] =>
  ['', '_blackboard_global', '_broadcast_system'].map(
    (suffix) => `#${appservice.prefix}${suffix}:${homeserver.server_name}`,
  );

/** Synapse joins a new account to these itself, but only logs it if that fails. No session is left behind. */
async function settleIn(client: HomeserverClient, session: Session, config: Config): Promise<void> {
  for (const alias of defaultRooms(config)) await client.join(session, alias);
  await client.logOut(session);
}

async function isOnBlackboard({ appservice, api }: Config, userId: string): Promise<boolean> {
  const response = await fetch(`${appservice.url}/api/channels/blackboard_global/members`, {
    headers: { authorization: `Bearer ${api.admin_token}` },
  });
  const { members } = z
    .object({ members: z.array(z.object({ instance_id: z.string() })) })
    .parse(await response.json());
  return members.some((member) => member.instance_id === userId);
}
