// `commons federation`: edits a data folder's lists of servers, and has its running stack apply them.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { Client } from '../../client/index.ts';
import { type Config, serverName } from '../config/schema.ts';
import { StartError } from '../config/start-error.ts';
import { ANY_SERVER } from '../domain/trust.ts';
import { localAddresses } from '../stack/addresses.ts';
import { notRunning } from '../stack/connection.ts';
import { loadHomeConfig, saveSettings } from '../stack/home-config.ts';
import { type Home, inContainers, readJson } from '../stack/home.ts';
import { readInstallation } from '../stack/installation.ts';
import { lockHolder } from '../stack/owner.ts';
import { RELOAD_SIGNAL } from '../stack/stop-signal.ts';
import { resolveTarget } from './target.ts';

const TIMEOUT_MS = 300_000;

export type ListName = keyof Config['federation'];

/** Reads the lists as `commons up` would. The addresses do not affect them, so any base port will do. */
function listsOf(home: Home): Config['federation'] {
  const installation = readInstallation(home);
  if (!installation) throw notRunning(home);
  return loadHomeConfig(home, installation, localAddresses(8000)).federation;
}

/** Puts a server on one list and takes it off the others. With no list, it is only taken off. */
export async function moveServer(
  home: Home,
  given: string,
  to: ListName | null,
  report: (text: string) => void,
): Promise<void> {
  const server = given.trim().toLowerCase();
  const mayBeAny = to === 'allowed_servers' || to === null;
  const problem =
    server === ANY_SERVER && mayBeAny ? undefined : serverName.safeParse(server).error?.issues[0];
  if (problem) throw new StartError(`the server ${problem.message}, with no https:// before it`);
  const lists = listsOf(home);
  if (server === readInstallation(home)?.server_name)
    throw new StartError(`${server} is this server; name the other one`);
  if (to === null && !Object.values(lists).flat().includes(server))
    throw new StartError(`${server} is on no list; \`commons federation list\` shows them`);

  for (const name of Object.keys(lists) as ListName[])
    lists[name] = [...lists[name].filter((one) => one !== server), ...(name === to ? [server] : [])];
  saveSettings(home, 'federation', lists);
  if (!isDeepStrictEqual(listsOf(home), lists))
    throw new StartError(`a COMMONS_FEDERATION_ variable overrides ${home.config}; unset it`);

  const supervisor = lockHolder(home);
  if (supervisor === undefined) {
    const how = inContainers(home) ? ', so run `docker compose down` and start again' : '';
    report(`Saved. It takes effect at the next start${how}.`);
    return;
  }
  report('Saved. The running stack is applying it, which may restart Synapse ...');
  process.kill(supervisor, RELOAD_SIGNAL);
  await whenApplied(home, lists);
  report('Applied.');
}

async function whenApplied(home: Home, lists: Config['federation']): Promise<void> {
  const isApplied = async () => {
    if (!isDeepStrictEqual(readJson(home.appliedLists, z.unknown()), lists)) return false;
    const client = new Client({ ...(await resolveTarget({ home: home.root })), patienceMs: 1_000 });
    const now = await client.request('GET /api/federation');
    return now.rooms_pending === 0 && isDeepStrictEqual(now, { ...now, ...lists });
  };
  const deadline = Date.now() + TIMEOUT_MS;
  while (!(await isApplied().catch(() => false))) {
    if (lockHolder(home) === undefined || Date.now() > deadline)
      throw new StartError(
        `the running stack has not applied the lists; see its output, and the logs in ${home.logs}`,
      );
    await sleep(250);
  }
}
