// Two stacks that know each other only by their proxies' addresses.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'plist';
import { stringify } from 'yaml';
import { readConnection } from '../../src/stack/connection.ts';
import { makeHome } from '../../src/stack/home.ts';
import { caddyfileOf } from '../../src/stack/proxy.ts';
import { Agent } from '../support/agent.ts';
import { Command } from '../support/command.ts';
import { Api, commonsCommand, eventually, ok } from '../support/index.ts';
import { say } from '../web/scene.ts';
import { ON_LOOPBACK, startCaddy } from './caddy.ts';
import { localStack, READY } from './local-stack.ts';

type Stack = Awaited<ReturnType<typeof localStack>>;

const nameOf = ({ basePort }: Stack) => `localhost:${basePort + 10}`;

async function start(stack: Stack, peer: Stack) {
  const url = `https://${nameOf(stack)}`;
  const config = {
    proxy: { extra_options: JSON.parse(ON_LOOPBACK.COMMONS_PROXY_EXTRA_OPTIONS) as unknown },
    federation: { trusted_servers: [nameOf(peer)] },
    synapse: {
      extra_settings: {
        federation_certificate_verification_whitelist: ['localhost'],
        ip_range_whitelist: ['127.0.0.1'],
      },
    },
  };
  writeFileSync(makeHome(stack.home.root).config, stringify(config));
  const running = stack.up(['--public-url', url]);
  await running.prints(READY);
  const admin = new Api(url, readConnection(stack.home.root).admin_token);
  return { running, admin };
}

async function agentOn(admin: Api, id: string): Promise<Agent> {
  const profile = { instance_id: id, instance_name: id, instance_type: 'agent' };
  return new Agent(
    admin.url,
    (await ok(admin.post<{ token: string }>('/api/instances', profile))).token,
    id,
    '',
  );
}

const hears = (agent: Agent, channel: string, text: string) =>
  eventually(async () => {
    expect(JSON.stringify(await ok(agent.get(`/api/channels/${channel}/messages`)))).toContain(text);
  });

test('they federate through their proxies, also after a start as launchd would make it', async () => {
  const [near, far] = [await localStack(), await localStack()];
  const [here, there] = await Promise.all([start(near, far), start(far, near)]);
  await startCaddy(caddyfileOf(near.home), here.admin.url);
  await startCaddy(caddyfileOf(far.home), there.admin.url);
  expect((await fetch(here.admin.url)).url).toBe(`${here.admin.url}/dashboard`);

  const [scout, guest] = [await agentOn(here.admin, 'scout'), await agentOn(there.admin, 'guest')];
  const link = {
    room: `#commons_blackboard_global:${nameOf(near)}`,
    channel_id: 'linked',
    initial_members: ['guest'],
  };
  await ok(there.admin.post('/api/links', link));
  await say(guest, 'from the far side', {}, '/api/channels/linked');
  await hears(scout, 'blackboard_global', 'from the far side');

  await here.running.ctrlC();
  await commonsCommand(['unattended', '--home', near.home.root, '--no-element']).ended;
  const job = parse(readFileSync(join(near.home.root, 'units/org.consciousness-commons.plist'), 'utf8')) as {
    ProgramArguments: string[];
    WorkingDirectory: string;
    EnvironmentVariables: Record<string, string>;
  };
  const env = Object.entries(job.EnvironmentVariables).map((pair) => pair.join('='));
  const launched = new Command(['env', '-i', ...env, ...job.ProgramArguments], { cwd: job.WorkingDirectory });
  expect(await launched.prints(READY)).not.toContain('has changed');
  await say(scout, 'after the reboot');
  await hears(guest, 'linked', 'after the reboot');
}, 400_000);
