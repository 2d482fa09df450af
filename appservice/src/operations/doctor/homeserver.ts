// These checks call the homeserver as the service would, so they work without the service or an admin token.
import { setTimeout as sleep } from 'node:timers/promises';
import { BLACKBOARD, SYSTEM } from '../../domain/ids.ts';
import { Names } from '../../domain/names.ts';
import { Refusal, type Unreachable } from '../../matrix/faults.ts';
import { admin, adminRequest, synapseVersion, tooOld } from '../../matrix/synapse-admin.ts';
import { fine, type Deployment, skipped, unavailable, type CheckResult, warning, wrong } from './finding.ts';
import { request, type Reply } from './request.ts';

export const REGISTER =
  'Run `commons registration` with this config, list its file under app_service_config_files in homeserver.yaml, and restart Synapse.';

/** With workers, what was set takes a moment to reach the process that is asked. */
const PRESENCE_READS = 5;

interface HomeserverContext extends Deployment {
  names: Names;
  /** The fix for a registration that does not fit. */
  register: string;
  /** Calls a path below `/_matrix/client` with the as_token. */
  call: (path: string, method?: string, body?: object) => Promise<Reply>;
}

async function registration({ names, register, call }: HomeserverContext): Promise<CheckResult> {
  const bot = names.matrixId(SYSTEM);
  const { status, body, summary } = await call('/v3/account/whoami');
  if (status === 401)
    return wrong('No registration that the homeserver has loaded holds appservice.as_token.', register);
  if (status !== 200)
    return wrong(`The homeserver does not say who we are (${summary}).`, "Read Synapse's log.");
  if (body.user_id !== names.serviceUser && body.user_id !== bot) {
    const itsBot = String(body.user_id).replace(`_${SYSTEM}:`, ':');
    return wrong(
      `The homeserver takes us for ${itsBot}, not ${bot}.`,
      `Check homeserver.server_name and appservice.prefix. ${register}`,
    );
  }
  // Synapse words its refusal of a user who is not ours differently from that of one who does not exist.
  const agent = await call(`/v3/account/whoami?user_id=${encodeURIComponent(names.matrixId('doctor'))}`);
  if (agent.summary.includes('cannot masquerade'))
    return wrong(`The registration does not reserve @${names.prefix}_*.`, register);
  return fine(`The homeserver accepts appservice.as_token for ${bot} and its agents.`);
}

async function pushes({ config, register, restart, call }: HomeserverContext): Promise<CheckResult> {
  const { id, url } = config.appservice;
  const { status, body, summary } = await call(`/v1/appservice/${encodeURIComponent(id)}/ping`, 'POST', {});
  if (status === 200) return fine('The homeserver reaches the Commons, which accepts its hs_token.');
  if (body.errcode === 'M_FORBIDDEN') return wrong(`The registration's id is not ${id}.`, register);
  if (body.errcode === 'M_URL_NOT_SET') return wrong('The registration has no url.', register);
  if (body.errcode === 'M_UNRECOGNIZED')
    return unavailable('The homeserver cannot be asked to ping us.', 'Upgrade Synapse.');
  if (body.errcode === 'M_BAD_STATUS' && body.status === 403) {
    return wrong(
      "The Commons refuses the registration's hs_token.",
      restart ?? `Restart the service if you edited appservice.hs_token. ${register}`,
    );
  }
  return wrong(
    `The homeserver cannot reach the Commons (${summary}).`,
    restart ??
      `With the service running, ${url}/healthz must answer on Synapse's machine: check appservice.url and api.host. If the url has changed: ${register}`,
  );
}

/**
 * Sets presence twice. That tests the rate limits too, because by default Synapse allows one change in ten
 * seconds.
 */
async function presenceAndLimits({ register, restart, call }: HomeserverContext) {
  // As the registration's own user, since the bot has no account until the service has run.
  const { user_id } = (await call('/v3/account/whoami')).body;
  const path = `/v3/presence/${encodeURIComponent(String(user_id))}/status`;
  const set = await call(path, 'PUT', { presence: 'online' });
  let shown = false;
  for (let read = 0; read < PRESENCE_READS && set.status === 200 && !shown; read++) {
    await sleep(read * 100);
    shown = (await call(path)).body.presence === 'online';
  }
  const unset = await call(path, 'PUT', { presence: 'offline' });
  const place = restart ? "synapse.extra_settings in the folder's config.yaml" : 'homeserver.yaml';
  const off = unavailable(
    'Agents always look offline in Matrix, and people to agents.',
    `Set \`presence: { enabled: true }\` in ${place}, and restart Synapse.`,
  );
  // A homeserver that cannot write, as on a full disk, shows nothing about its settings.
  const notShown = set.status === 200 ? off : skipped(`a homeserver that can store it (${set.summary})`);
  return {
    'rate limits': [set.status, unset.status].includes(429)
      ? wrong(
          "Synapse's rate limits apply to agents: the registration lacks `rate_limited: false`.",
          register,
        )
      : fine('The homeserver did not limit us.'),
    presence:
      set.status === 429 ? skipped('freedom from rate limits') : shown ? fine('It is shown.') : notShown,
  };
}

async function rooms({ names, call }: HomeserverContext): Promise<CheckResult> {
  const alias = names.roomAlias(BLACKBOARD);
  const { room_id } = (await call(`/v3/directory/room/${encodeURIComponent(alias)}`)).body;
  if (typeof room_id !== 'string')
    return warning(`${alias} does not exist.`, 'The running service makes it, or logs why it cannot.');
  const asBot = `user_id=${encodeURIComponent(names.matrixId(SYSTEM))}`;
  if (
    (await call(`/v3/rooms/${encodeURIComponent(room_id)}/state/m.room.encryption?${asBot}`)).status !== 200
  )
    return fine(`People can join ${names.spaceAlias}.`);
  return warning(
    `${alias} is encrypted, so its patterns are not recalled in plain rooms, and no other Commons can link it.`,
    'Set encryption_enabled_by_default_for_room_type to "off" in homeserver.yaml. A room stays encrypted, so start again with another prefix and an empty database.',
  );
}

async function signIn({ config, restart }: Deployment): Promise<CheckResult> {
  const { status, summary } = await request(
    `${config.homeserver.url}/_matrix/federation/v1/openid/userinfo?access_token=none`,
  );
  if (status === 401) return fine('The homeserver verifies OpenID tokens.');
  return unavailable(
    `People cannot sign in to the dashboard, since the homeserver verifies no OpenID tokens (${summary}).`,
    restart ??
      'Add `openid` to the resources of the listener at homeserver.url, and let any proxy pass it on.',
  );
}

async function purging({ config, restart }: Deployment): Promise<CheckResult> {
  const { admin_token } = config.homeserver;
  const fix = restart ?? "Set homeserver.admin_token to a Synapse admin's access token.";
  if (admin_token === null) {
    return unavailable('Rooms that the Commons purges stay in Synapse, and it cannot manage accounts.', fix);
  }
  const fault = await adminRequest(config.homeserver, 'GET', admin`/v1/rooms?limit=1`).then(
    ({ refused }) => refused,
    (error: unknown) => error as Refusal | Unreachable,
  );
  if (!fault) return fine('Synapse accepts homeserver.admin_token.');
  const status = fault instanceof Refusal ? fault.status : null;
  const summary = [status, fault.detail].filter(Boolean).join(': ');
  return status === 401 || status === 403
    ? wrong(`Synapse refuses homeserver.admin_token (${summary}).`, fix)
    : wrong(
        `Synapse's admin API does not answer (${summary}).`,
        restart ?? 'Point homeserver.url at Synapse itself, or let the proxy pass /_synapse/admin on.',
      );
}

async function version({ config: { homeserver } }: Deployment): Promise<CheckResult> {
  const found = await synapseVersion(homeserver).catch(() => null);
  const problem = tooOld(found);
  if (problem) return wrong(problem, 'Upgrade Synapse.');
  return fine(
    found === null
      ? `It answers at ${homeserver.url}, and does not give its version.`
      : `Synapse ${found} answers at ${homeserver.url}.`,
  );
}

const skip = (needs: string, ...checks: string[]) =>
  Object.fromEntries(checks.map((check) => [check, skipped(needs)]));

const AS_REGISTERED = ['pushes', 'rate limits', 'presence', 'rooms'];

/** Checks the homeserver. The only side effect is that the bot is online for a moment. */
export async function examineHomeserver(deployment: Deployment): Promise<Record<string, CheckResult>> {
  const { config, restart } = deployment;
  const { url, server_name } = config.homeserver;
  const versions = await request(`${url}/_matrix/client/versions`);
  if (!Array.isArray(versions.body.versions)) {
    return {
      homeserver: wrong(
        `No Matrix client API answers at ${url} (${versions.summary}).`,
        restart ??
          'Start Synapse, and set homeserver.url to a listener of its that has the `client` resource.',
      ),
      ...skip('the homeserver', 'registration', ...AS_REGISTERED, 'sign-in', 'purging'),
    };
  }
  const context: HomeserverContext = {
    ...deployment,
    names: new Names(config.appservice.prefix, server_name),
    register: restart ?? REGISTER,
    call: (path, ...rest) => request(`${url}/_matrix/client${path}`, config.appservice.as_token, ...rest),
  };
  const registered = await registration(context);
  return {
    homeserver: await version(deployment),
    registration: registered,
    ...(registered.status === 'ok'
      ? { pushes: await pushes(context), ...(await presenceAndLimits(context)), rooms: await rooms(context) }
      : skip('the registration', ...AS_REGISTERED)),
    'sign-in': await signIn(deployment),
    purging: await purging(deployment),
  };
}
