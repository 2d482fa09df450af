// A third Commons beside the pair, which runs the first release.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { ChannelView } from '../../../src/domain/schemas/views.ts';
import { httpUrl } from '../../../src/stack/addresses.ts';
import { startSynapse } from '../../../src/stack/synapse.ts';
import { onCleanup } from '../../support/cleanup.ts';
import { type Api, ok, until } from '../../support/index.ts';
import { nameOf } from '../../support/pair.ts';
import { commonsIn, findRelease, ReleaseApi, RELEASES } from '../../support/releases.ts';
import { prepareStack } from '../../support/stack.ts';
import { here, pair, there } from './servers.ts';

export interface OldCommons {
  name: string;
  admin: Api;
  /** Its one agent, which lists the capability `translation`. */
  elder: Api;
  elderId: string;
  /** Links a room with that agent in it, and gives the channel's id there. */
  link(room: string | null): Promise<string>;
}

async function start(): Promise<OldCommons> {
  const { name } = pair.third;
  const federation = { trusted_servers: [nameOf(here), nameOf(there)] };
  const [release, stack] = await Promise.all([
    findRelease(RELEASES[0]),
    prepareStack({ site: pair.third, config: { federation }, releasedRegistration: true }),
  ]);
  onCleanup(() => stack.release());
  const { home, cluster, addresses, config } = stack;
  const synapse = await startSynapse(home, cluster.python, addresses);
  onCleanup(() => synapse.kill());

  const { url, as_token, hs_token } = config.appservice;
  const file = join(home.root, 'release.yaml');
  const settings = {
    homeserver: { url: config.homeserver.url, server_name: name },
    appservice: { url, as_token, hs_token },
    database: { url: config.database.url },
    api: { port: config.api.port, admin_token: config.api.admin_token },
    announcements: { emergence: false, welcome: false },
    federation,
  };
  writeFileSync(file, stringify(settings));
  const service = commonsIn(release, ['serve', '--config', file]);
  const admin = new ReleaseApi(httpUrl(addresses.api), config.api.admin_token);
  await until('the earlier release', () => ok(admin.get('/readyz')), { seen: () => service.output });

  const profile = {
    instance_name: 'elder',
    instance_type: 'agent',
    metadata: { capabilities: ['translation'] },
  };
  const { token } = await ok(
    admin.post<{ token: string }>('/api/instances', { instance_id: 'elder', ...profile }),
  );
  return {
    name,
    admin,
    elder: new ReleaseApi(admin.url, token),
    elderId: `@commons_elder:${name}`,
    async link(room) {
      const request = { room, initial_members: ['elder'] };
      const { channel_id } = await ok(admin.post<{ channel_id: string }>('/api/links', request));
      const channel = () => ok(admin.get<ChannelView>(`/api/channels/${channel_id}`));
      await until('the history', async () => (await channel()).link?.caught_up);
      return channel_id;
    },
  };
}

let started: Promise<OldCommons> | undefined;

/** It starts once for the file. `here` trusts it and `there` until the test ends, and it trusts both. */
export async function withOldRelease(): Promise<OldCommons> {
  const federation = { allowed_servers: [], trusted_servers: [nameOf(there), pair.third.name] };
  const [old] = await Promise.all([(started ??= start()), here.reconfigure({ federation })]);
  return old;
}
