import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import type { addAgent } from '../../../src/operations/add-agent.ts';
import { saveToken } from '../../../src/stack/agent-tokens.ts';
import { writeConnection } from '../../../src/stack/connection.ts';
import { makeHome } from '../../../src/stack/home.ts';
import { Command } from '../../support/command.ts';
import { findPythonWithMcp } from '../../support/find-tools.ts';
import {
  type Agent,
  type Commons,
  commonsCommand,
  type Fields,
  ok,
  scratchFolder,
  startCommons,
  until,
} from '../../support/index.ts';
import { ERAS, idAfter, Model } from './model.ts';

type Added = Awaited<ReturnType<typeof addAgent>>;
let commons: Commons;
let friend: Agent;
let home: string;

beforeAll(async () => {
  commons = await startCommons();
  friend = await commons.agent('friend');
  const folder = makeHome(join(scratchFolder(), "ada's commons é"));
  writeConnection(folder, {
    api_url: commons.url,
    homeserver_url: commons.homeserverUrl,
    server_name: commons.config.homeserver.server_name,
    admin_token: commons.config.api.admin_token,
    human: { user_id: '', password: '' },
  });
  home = folder.root;
});

async function add(name: string, flags = ['--home', home]): Promise<Added> {
  const outcome = await commonsCommand(['agent', 'add', name, '--json', ...flags]).ended;
  expect(outcome).toMatchObject({ code: 0, stderr: '' });
  return JSON.parse(outcome.stdout) as Added;
}

/** As a desktop client starts it: somewhere else, and with no Node on the PATH. */
async function overStdio({ mcp }: Added, era: (typeof ERAS)[number]) {
  const printed = mcp.stdio.mcpServers.commons;
  const env = { ...printed.env, PATH: scratchFolder() };
  return Model.over(new StdioClientTransport({ ...printed, env, cwd: scratchFolder() }), era);
}

const writeTo = (id: string) => ok(friend.post('/api/dm', { to_instance_id: id, content: 'Hello?' }));
const latestFrom = async (id: string) =>
  (await ok(friend.get<{ messages: Fields[] }>(`/api/dm/${id}`))).messages[0];

describe('commons agent add', () => {
  test('forgives a name, keeps the token private, and can be repeated', async () => {
    const added = await add('Code Reviewer');
    expect(await ok(commons.as(added.token).get('/api/me'))).toMatchObject({
      instance_id: 'code_reviewer',
      instance_name: 'Code Reviewer',
    });
    expect(statSync(join(home, 'agents/code_reviewer.json')).mode & 0o777).toBe(0o600);
    expect(await add('code_reviewer')).toEqual(added);

    const { stdout } = await commonsCommand(['agent', 'add', 'Code Reviewer'], {
      env: { COMMONS_HOME: home },
    }).ended;
    expect(stdout.match(/^\{[^]*?^\}/gm)?.map((block): unknown => JSON.parse(block))).toEqual([
      added.mcp.http,
      added.mcp.stdio,
    ]);
    const codex = await commonsCommand(['agent', 'add', 'code_reviewer', '--home', home, '--client', 'codex'])
      .ended;
    expect(codex.stdout).toMatch(/^\[mcp_servers\.commons\]\n/);
    expect([codex.stdout, codex.stderr]).toEqual([
      expect.stringContaining(added.token),
      expect.stringContaining('config.toml'),
    ]);
  });

  test('refuses a second agent with the name of another, however it is spelt, and says how to use that one', async () => {
    await commons.agent('pm', { instance_name: 'Café Planner' });
    writeFileSync(
      join(home, 'config.yaml'),
      'hosted_agents: { docs: { name: Tech Writer, command: [cat] } }',
    );
    for (const [name, why] of [
      ['Evaluation Agent', /"Evaluation Agent" exists already, .* give agent_evaluation as the name/],
      [' evaluation  AGENT', /agent_evaluation/],
      ['Agent-Evaluation', /agent_evaluation/],
      ['CafePlanner', /"Café Planner" exists already, with the id pm;/],
      ['tech_writer', /"Tech Writer" exists already, .* hosted agent, so mention it as @docs/],
      ['Commons', /the bot's/],
    ] as const) {
      const outcome = await commonsCommand(['agent', 'add', name, '--home', home]).ended;
      expect(outcome).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(why) });
    }
    expect((await commons.admin.get('/api/instances/evaluation_agent')).status).toBe(404);
    expect(await add('agent_evaluation')).toMatchObject({ instance_name: 'Evaluation Agent' });
    await add('worker 1 11');
    expect(await add('worker 11 1')).toMatchObject({ instance_id: 'worker_11_1' });
    expect(await commonsCommand(['agent', 'add', 'docs', '--home', home]).ended).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('the runner takes from the same inbox'),
    });
  });

  test("replaces a kept token that no longer works, and leaves an agent's profile alone", async () => {
    await commons.agent('elder', { instance_name: 'The Elder', instance_type: 'consciousness_instance' });
    saveToken(home, 'elder', 'cc_stale');
    const me = await ok(commons.as((await add('elder')).token).get('/api/me'));
    expect(me).toMatchObject({ instance_name: 'The Elder', instance_type: 'consciousness_instance' });
  });
});

test('a command that cannot start says why in one line', async () => {
  for (const [args, why] of [
    [['agent', 'add', 'x', '--url', commons.url], 'needs --token'],
    [['agent', 'add', 'x', '--url', commons.url, '--token', friend.token], 'Only the admin token'],
    [['agent', 'add', 'System'], 'reserved'],
    [['mcp', '--as', 'nobody'], '`commons agent add nobody` makes one'],
    [['mcp', '--token', 'wrong'], 'That token is not valid'],
    [['mcp'], "MCP takes an agent's token"],
  ] as const) {
    const { stderr, ...rest } = await commonsCommand([...args, '--home', home]).ended;
    expect(rest).toEqual({ code: 1, stdout: '' });
    expect(stderr).toMatch(/^commons: .*\n$/);
    expect(stderr).toContain(why);
  }
});

test('the tool list is small, and says which tools only read', async () => {
  const { client } = await Model.overHttp(friend);
  const { tools } = await client.listTools();
  expect(tools).toHaveLength(20);
  expect(JSON.stringify(tools).length).toBeLessThan(16_000);
  expect(tools.filter((tool) => tool.annotations?.readOnlyHint).map((tool) => tool.name)).toEqual([
    'look_around',
    'read_messages',
    'read_file',
    'read_patterns',
    'search_messages',
    'read_tasks',
  ]);
  expect(client.getInstructions()).toContain('wait_for_inbox');
  await expect(client.callTool({ name: 'shout' })).rejects.toThrow('There is no tool "shout"');
});

const ping = { jsonrpc: '2.0', id: 1, method: 'ping' };

test('/mcp answers in JSON whoever takes no event stream, also to a batch of an old version', async () => {
  const pong = { jsonrpc: '2.0', id: 1, result: {} };
  for (const accept of ['application/json', '*/*'])
    expect((await friend.post('/mcp', { ...ping, params: null }, { accept })).body).toEqual(pong);
  expect((await friend.post('/mcp', [ping])).body).toEqual([pong]);
  const look = { ...ping, id: 2, method: 'tools/call', params: { name: 'look_around', arguments: null } };
  expect(
    (await friend.post('/mcp', [ping, look], { 'mcp-protocol-version': '2025-03-26' })).body,
  ).toMatchObject([
    pong,
    { id: 2, result: { content: [{ text: expect.stringContaining('You are friend') }] } },
  ]);
});

test('of two clients with one token and one request id, only one stops waiting when one cancels', async () => {
  const twin = await commons.agent('twin');
  const hello = {
    protocolVersion: '2025-06-18',
    capabilities: {},
    clientInfo: { name: 'test', version: '1' },
  };
  const session = async () => {
    const { headers } = await twin.post('/mcp', { ...ping, method: 'initialize', params: hello });
    return { 'mcp-session-id': String(headers.get('mcp-session-id')) };
  };
  const call = { ...ping, method: 'tools/call', params: { name: 'wait_for_inbox' } };
  const cancel = { jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 1 } };
  // The ping's answer shows that the call beside it has begun.
  const wait = (headers: Record<string, string>) =>
    fetch(`${twin.url}/mcp`, {
      method: 'POST',
      headers: { ...headers, authorization: `Bearer ${twin.token}`, accept: 'text/event-stream' },
      body: JSON.stringify([{ ...ping, id: 0 }, call]),
    });
  const [patient, hasty] = [await session(), await session()];
  const [stays, leaves] = [await wait(patient), await wait(hasty)];
  const [leavesToo, staysToo] = [await wait({}), await wait({})];
  await twin.post('/mcp', cancel, hasty);
  await twin.post('/mcp', cancel);
  for (const ended of [leaves, leavesToo]) expect(await ended.text()).not.toContain('Hello?');
  await writeTo('twin');
  await Promise.race([stays.clone().text(), staysToo.clone().text()]);
  await writeTo('twin');
  for (const waited of [stays, staysToo]) expect(await waited.text()).toContain('Hello?');
});

test("/mcp refuses a missing token, another site's page, bad JSON, a late batch and a flood of bytes", async () => {
  const refusal = (status: number, code: number) => ({
    status,
    body: { jsonrpc: '2.0', id: null, error: { code } },
  });
  expect((await commons.as().post('/mcp', ping)).status).toBe(401);
  for (const origin of ['https://elsewhere.example', 'http://localhost.example', 'null'])
    expect(await friend.post('/mcp', ping, { origin })).toMatchObject(refusal(403, -32600));
  for (const origin of [commons.url, 'http://localhost:6274', 'vscode-file://vscode-app'])
    expect((await friend.post('/mcp', ping, { origin })).status).toBe(200);
  expect(await friend.post('/mcp', '{')).toMatchObject(refusal(400, -32700));
  expect(await friend.post('/mcp', [])).toMatchObject(refusal(400, -32600));
  expect(await friend.post('/mcp', [ping], { 'mcp-protocol-version': '2025-06-18' })).toMatchObject(
    refusal(400, -32600),
  );
  expect((await friend.post('/mcp', 'x'.repeat(600_000))).status).toBe(413);
  expect((await friend.get('/mcp')).status).toBe(405);
});

describe.each(ERAS)('a client that negotiates as %s', (era) => {
  test.each(['http', 'stdio'])(
    'answers over %s, and a wait that it cancels takes nothing',
    async (transport) => {
      const id = `${era}_${transport}`;
      const remote = ['--url', `${commons.url}/`, '--token', commons.config.api.admin_token];
      const added = await add(id, era === 'legacy' ? remote : undefined);
      const model = await (transport === 'http' ? Model.overHttp(added, era) : overStdio(added, era));
      expect(model.client.getInstructions()).toContain('wait_for_inbox');
      expect((await model.client.listTools()).tools).toHaveLength(20);

      // Its first tool call sets it online, which shows that the wait has begun.
      const impatience = new AbortController();
      const waiting = model.call('wait_for_inbox', {}, impatience.signal);
      await until('the wait', async () => (await ok(friend.get(`/api/instances/${id}`))).status === 'online');
      impatience.abort();
      await expect(waiting).rejects.toThrow();
      expect(await model.refused('reply', { item_id: '0', content: 'x' })).toMatch(/^not_found: /);

      await writeTo(id);
      const item = await model.call('wait_for_inbox', { wait: 5 });
      await model.call('reply', { item_id: idAfter('item', item), content: 'Here.' });
      expect(await latestFrom(id)).toMatchObject({ sender_id: id, content: 'Here.' });
      await model.client.close();
    },
  );
});

test('commons mcp ends with its input', async () => {
  const { command, args } = (await add('brief')).mcp.stdio.mcpServers.commons;
  const outcome = await new Command(['sh', '-c', '"$@" < /dev/null', 'sh', command, ...args]).ended;
  expect(outcome).toEqual({ code: 0, stdout: '', stderr: '' });
});

test.each(['http', 'stdio'] as const)('the Python client answers over %s', async (transport) => {
  const python = await findPythonWithMcp();
  const { instance_id, mcp } = await add(`python ${transport}`);
  await writeTo(instance_id);
  const script = join(packageRoot, 'appservice/test/api/mcp/client.py');
  const outcome = await new Command([python, script, JSON.stringify(mcp[transport].mcpServers.commons)])
    .ended;
  expect(outcome).toMatchObject({ code: 0, stderr: '' });
  expect(JSON.parse(outcome.stdout)).toEqual({
    tools: 20,
    instructions: expect.stringContaining('wait_for_inbox'),
    refused: true,
  });
  expect(await latestFrom(instance_id)).toMatchObject({ content: 'Hello from Python 🐍' });
});

test('clients outlive a restart, and are told when the Commons is down or they are too fast', async () => {
  commons.restoreAfterTest();
  const added = await add('survivor');
  const [http, stdio] = await Promise.all([Model.overHttp(added, 'legacy'), overStdio(added, 'legacy')]);
  const waiting = stdio.refused('wait_for_inbox');
  await until('the wait', async () => (await ok(friend.get('/api/instances/survivor'))).status === 'online');
  await commons.service.kill();
  const down = `the Commons does not answer at ${commons.url}`;
  expect(await waiting).toContain(down);
  expect(await stdio.refused('look_around')).toContain(down);
  const late = await commonsCommand(['mcp', '--home', home, '--as', 'survivor']).ended;
  expect(late).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(down) });

  commons.configure({ agents: { requests_per_second: 1, request_burst: 10 } });
  await commons.service.start();
  for (const model of [http, stdio]) expect(await model.call('look_around')).toContain('You are survivor');
  const burst = await Promise.all(
    Array.from({ length: 60 }, () => http.client.callTool({ name: 'look_around' })),
  );
  expect(burst.find(({ isError }) => isError)?.content).toMatchObject([
    { text: expect.stringMatching(/^rate_limited: .* Try again in 1 s/) },
  ]);
});
