import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { Webhook } from 'standardwebhooks';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import type { InboxItem, Task } from '../../../client/index.ts';
import { examineDatabase } from '../../../src/operations/doctor/database.ts';
import { BOARD, nextItem, refusal, say, take } from '../../support/agent-steps.ts';
import { Command } from '../../support/command.ts';
import { type Agent, eventually, type Fields, ok, onTestEnd, until } from '../../support/index.ts';
import { reservePorts } from '../../support/ports.ts';
import { startReplica } from '../../support/replica.ts';
import { command } from '../tasks/chat.ts';
import { ada, board, commons, postsOf, webhookCommand } from './setting.ts';

interface Received {
  path: string | undefined;
  headers: IncomingHttpHeaders;
  body: string;
}

const pathOf = ({ id }: Agent) => `/api/instances/${id}/webhook`;

/** A new agent whose webhook is a server of the test's. `respond` also gets the number of the request, from 1. */
async function hooked(
  id: string,
  respond: (response: ServerResponse, count: number) => unknown,
  more: Fields = {},
) {
  const requests: Received[] = [];
  const server = createServer((request, response) => {
    void text(request).then((body) =>
      respond(response, requests.push({ path: request.url, headers: request.headers, body })),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const agent = await commons.agent(id);
  onTestEnd(async () => {
    await ok(commons.admin.delete(`/api/agents/${id}`));
    server.close().closeAllConnections();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/in?key=zqendpointkey`;
  const { secret } = await ok(commons.admin.put<{ secret: string }>(pathOf(agent), { url, ...more }));
  return { agent, requests, secret, url };
}

const reply = (content: unknown) => (response: ServerResponse) => response.end(JSON.stringify({ content }));

const itemIn = ({ body, headers }: Received, secret: string) =>
  (new Webhook(secret).verify(body, headers as Record<string, string>) as { data: InboxItem }).data;

const isEmptied = async ({ id }: Agent) =>
  (await commons.sql('SELECT FROM inbox_items WHERE instance_id = $1', [id])).length === 0;

const emptied = (agent: Agent) => until('an empty inbox', () => isEmptied(agent));

const saidBy = async (agent: Agent) =>
  (await postsOf(commons.admin, BOARD, agent.id)).map(({ content }) => content);

const reasonOf = ({ id }: Agent) =>
  until('a failure', async () => {
    const { agents } = await ok(commons.admin.get<{ agents: Fields[] }>('/api/failing-agents'));
    return agents.find((one) => one.instance_id === id)?.reason;
  });

export function outgoingTests(): void {
  test('the example answers a mention and does a step, until its address is unset', async () => {
    const [agent, asker, ports] = await Promise.all([
      commons.agent('triage'),
      commons.agent('asker'),
      reservePorts(),
    ]);
    const printed = await webhookCommand('set', 'triage', `http://127.0.0.1:${ports.base}`);
    const env = { WEBHOOK_SECRET: /whsec_\S+/.exec(printed)?.[0] ?? printed, PORT: String(ports.base) };
    const example = new Command(['npm', 'run', '--silent', 'example', 'examples/webhook.ts'], {
      env,
      cwd: packageRoot,
    });
    onTestEnd(async () => {
      await example.ctrlC();
      ports.release();
    });
    await example.prints(/Waiting/);

    const { message_id } = await say(asker, BOARD, '@triage look');
    await emptied(agent);
    expect(await postsOf(asker, BOARD, agent.id)).toMatchObject([
      { content: 'Noted, asker.', parent_message_id: message_id },
    ]);
    const { task_id } = await ok(
      asker.post<Task>('/api/tasks', { description: 'Sort it', agents: [agent.id] }),
    );
    const task = await ok(asker.get<Task>(`/api/tasks/${task_id}?wait=60`));
    expect(task.steps).toMatchObject([{ status: 'completed', result: 'I have read the brief: Sort it' }]);
    expect((await ok(commons.admin.get(`/api/instances/${agent.id}/tokens`))).tokens).toHaveLength(1);

    await emptied(agent);
    expect(await webhookCommand('unset', 'triage')).toContain('now wait in its inbox');
    await say(asker, BOARD, '@triage later');
    expect((await nextItem(agent)).message.content).toBe('@triage later');
  });

  test('only the admin sets an address, and only a usable one', async () => {
    const agent = await commons.agent('eager');
    const url = `${commons.url}/healthz`;
    expect(await agent.put(pathOf(agent), { url })).toMatchObject(refusal(403, 'forbidden'));
    for (const [bad, why] of [
      ['not an address', 'must be an address'],
      ['ftp://127.0.0.1', 'must be an address'],
      [url.replace('//', '//user:word@'), 'no user or password'],
    ])
      expect(JSON.stringify((await commons.admin.put(pathOf(agent), { url: bad })).body)).toContain(why);
    expect(await commons.admin.put(`/api/instances/${ada.id}/webhook`, { url })).toMatchObject(
      refusal(403, 'forbidden'),
    );
    expect(await commons.admin.get(pathOf(agent))).toMatchObject(refusal(404, 'not_found'));
  });

  test('a failure is tried again under the same id, and shows in who and doctor until it is over', async () => {
    let isDown = true;
    const { agent, requests, secret } = await hooked('flaky', (response) =>
      isDown ? response.writeHead(500).end('zqstacktrace') : reply('Back')(response),
    );
    await ada.say(board, '@flaky hello');
    await reasonOf(agent);
    expect((await command(ada, board, '!commons who flaky')).answer).toMatch(
      /failing.*answers by webhook. Its webhook answered 500/,
    );
    const examine = async () =>
      (await examineDatabase({ config: commons.config, restart: null })).agents?.detail;
    expect(await examine()).toContain('flaky is failing: Its webhook answered 500.');
    isDown = false;
    // This spares the test the back-off, which grows for as long as the steps above take.
    await until('an empty inbox', async () => {
      const sql =
        'UPDATE inbox_items SET leased_until = now() WHERE instance_id = $1 AND lease_id IS NULL AND leased_until > now()';
      await commons.sql(sql, [agent.id]);
      return isEmptied(agent);
    });

    expect(await saidBy(agent)).toEqual(['Back']);
    expect(requests.map((one) => itemIn(one, secret).attempts).slice(0, 2)).toEqual([1, 2]);
    expect(new Set(requests.map(({ headers }) => headers['webhook-id'])).size).toBe(1);
    expect(await examine()).not.toContain('flaky');
    const seen = JSON.stringify([
      await ada.history(board, {}),
      await ok(agent.get('/api/outgoing-webhooks')),
    ]);
    for (const hidden of [secret, 'zqendpointkey', 'zqstacktrace'])
      expect(seen + commons.service.log()).not.toContain(hidden);
  });

  test('a redirect, silence, a flood and a reply that is no text each fail, and hold up no other agent', async () => {
    const [hanging, moved, slow, endless, odd, quiet] = await Promise.all([
      hooked('hanging', () => undefined, { timeout_seconds: 300 }),
      hooked('moved', (response) => response.writeHead(307, { location: '/elsewhere' }).end()),
      hooked('slow', (response) => response.write('{'), { timeout_seconds: 1 }),
      hooked('endless', (response) => response.write('x'.repeat(2_000_000))),
      hooked('odd', reply({ text: 'Hello' })),
      hooked('quiet', (response) => response.end('ok')),
    ]);
    await say(commons.admin, BOARD, '@hanging @moved @slow @endless @odd');
    await until('the request that hangs', () => hanging.requests.length > 0);
    await say(commons.admin, BOARD, '@quiet hello');
    await emptied(quiet.agent);
    expect([quiet.requests.length, await saidBy(quiet.agent)]).toEqual([1, []]);
    expect(await Promise.all([moved, slow, endless, odd].map(({ agent }) => reasonOf(agent)))).toEqual([
      'Its webhook answered 307, and redirects are not followed.',
      'Its webhook did not answer within 1 s.',
      'Its webhook answered with more than 1 MB.',
      'Its webhook answered with a reply that is not text.',
    ]);
    expect(moved.requests.map(({ path }) => path)).not.toContain('/elsewhere');
  });

  test('a kill repeats the request and not the reply, on a replica that has a new key', async () => {
    const { agent, requests, secret, url } = await hooked(
      'steady',
      (response, count) => count > 1 && reply(`Reply ${count}`)(response),
    );
    const stored = async () =>
      JSON.stringify(await commons.sql('SELECT * FROM outgoing_webhooks WHERE instance_id = $1', [agent.id]));
    const before = await stored();
    for (const hidden of [secret, url]) expect(before).not.toContain(hidden);
    await say(commons.admin, BOARD, '@steady hello');
    await until('the first request', () => requests.length > 0);
    await commons.service.kill();
    // This spares the test the rest of the lease.
    const [item] = await commons.sql(
      'UPDATE inbox_items SET leased_until = now() WHERE instance_id = $1 RETURNING *',
      [agent.id],
    );

    // The new key stays, since the other tests' rows move to it too.
    const { key, other_keys } = commons.config.encryption;
    commons.configure({
      encryption: { key: randomBytes(32).toString('hex'), other_keys: [...other_keys, String(key)] },
    });
    const [replica] = await Promise.all([startReplica(commons), commons.service.start()]);
    onTestEnd(() => replica.service.stop());
    await emptied(agent);
    expect(requests.map((one) => itemIn(one, secret).message.content)).toEqual([
      '@steady hello',
      '@steady hello',
    ]);
    expect(requests[1]?.headers['webhook-id']).toBe(requests[0]?.headers['webhook-id']);

    // A kill between the reply and its acknowledgement leaves the item as it is here.
    await commons.sql(
      'INSERT INTO inbox_items OVERRIDING SYSTEM VALUE SELECT * FROM json_populate_record(NULL::inbox_items, $1)',
      [JSON.stringify(item)],
    );
    await emptied(agent);
    expect([requests.length, await saidBy(agent), await take(agent, 'peek=true')]).toEqual([
      2,
      ['Reply 2'],
      [],
    ]);
    await eventually(async () => {
      expect(await stored()).not.toBe(before);
    });
  });
}
