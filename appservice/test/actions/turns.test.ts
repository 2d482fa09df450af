// An agent's turn as people meet it: what comes with the question, and how it ends when it fails or is stopped.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { FinalError, type Handler, promptFor, type Work } from '../../client/index.ts';
import { examineDatabase } from '../../src/operations/doctor/database.ts';
import { Model } from '../api/mcp/model.ts';
import {
  adminEnv,
  emptied,
  itemsOf,
  type Member,
  member,
  postsOf,
  repliesOf,
  serving,
} from '../client/setting.ts';
import { ASIDE, BOARD, enter, nextItem, refusal, say, team } from '../support/agent-steps.ts';
import {
  type Agent,
  Api,
  type Commons,
  commonsCommand,
  ok,
  type Person,
  scratchFolder,
  startCommons,
  until,
} from '../support/index.ts';
import { audienceTests } from './audience.ts';

let commons: Commons;
let scout: Agent;
/** The operator, who moderates the blackboard. */
let ada: Person;
let bob: Person;
let room: string;

beforeAll(async () => {
  commons = await startCommons({
    config: {
      agents: { attempts: 3 },
      announcements: { emergence: false, welcome: false },
      people: { invite_operator_to_teams: false },
    },
  });
  [scout, ada, bob] = await Promise.all([
    commons.agent('scout'),
    commons.person('ada'),
    commons.person('bob'),
  ]);
  room = await enter(commons, ada, BOARD);
  await enter(commons, bob, BOARD);
});

const noticeAbout = (event_id: string, body?: RegExp) => ({
  content: { [ASIDE]: true, 'm.relates_to': { 'm.in_reply_to': { event_id } }, ...(body && { body }) },
});

/** All that has been said beside an event, once nothing more is on its way to Matrix. */
async function noticesAbout(eventId: string, where = room): Promise<unknown[]> {
  await commons.relayed();
  return (await bob.history(where, noticeAbout(eventId))).map(({ content }) => content.body);
}

async function command(person: Person, text: string, where = room): Promise<string> {
  return String(
    (await person.waitFor(noticeAbout(await person.say(where, `!commons ${text}`)))).content.body,
  );
}

/** An agent that is online, so that nobody is told of its absence. */
async function online(id: string): Promise<Member> {
  const agent = await member(commons, id);
  await agent.request('GET /api/me');
  await commons.relayed();
  return agent;
}

async function directChat(agent: Member): Promise<string> {
  const { channel_id } = await agent.sendDirect(bob.id, 'Hello');
  return enter(commons, bob, channel_id, commons.as(agent.token));
}

const failureOf = async ({ id }: { id: string }) =>
  (await ok(scout.get<{ agents: { instance_id: string }[] }>('/api/failing-agents'))).agents.find(
    ({ instance_id }) => instance_id === id,
  );

const doctor = async () => (await examineDatabase({ config: commons.config, restart: null })).agents;
const metrics = () => ok(scout.get<string>('/metrics'));

describe('a failure', () => {
  test("of a command is told at once, without its secrets, and shows everywhere until the agent's next success", async () => {
    const agent = await online('keyless');
    const mended = join(scratchFolder(), 'mended');
    const script =
      '[ -e "$0" ] && exec echo Fine; printf "Starting\\n401 invalid API key $MODEL_KEY sk-madeup-123\\n  at main\\n" >&2; exit 1';
    const running = commonsCommand(['agent', 'run', 'keyless', '--', 'sh', '-c', script, mended], {
      env: { ...agent.env, MODEL_KEY: 'plainword' },
    });
    const asked = await bob.say(room, '@keyless hello');
    await bob.waitFor(noticeAbout(asked, /will try again.*401 invalid API key/));

    const shown = [
      await command(bob, 'who'),
      await command(bob, 'pending'),
      (await commonsCommand(['who'], { env: adminEnv(commons) }).ended).stdout,
      JSON.stringify(await doctor()),
      JSON.stringify(await noticesAbout(asked)),
    ];
    for (const text of shown) {
      expect(text).toMatch(/keyless[^]*401 invalid API key/);
      expect(text).not.toMatch(/plainword|madeup/);
    }
    expect(await doctor()).toMatchObject({ status: 'wrong' });
    expect(await metrics()).toContain('commons_agent_failing{agent="keyless"} 1');

    writeFileSync(mended, '');
    await bob.say(room, '@keyless and now?');
    await until('the recovery', async () => !(await failureOf(agent)));
    expect(await command(bob, 'who keyless')).not.toContain('failing');
    expect(JSON.stringify(await doctor())).not.toContain('keyless');
    await running.ctrlC();
  });

  test('is told once however often it recurs, and again when the agent gives up', async () => {
    const agent = await online('doomed');
    const socket = await scout.connect();
    const { errors } = serving(agent, () => Promise.reject(new Error('The model is *away*')));
    const asked = await bob.say(room, '@doomed hello');
    await socket.waitFor({ type: 'answer_failed', instance_id: 'doomed', final: true });
    expect(errors).toHaveLength(3);
    expect(socket.all({ type: 'answer_failed', instance_id: 'doomed' })).toHaveLength(2);
    expect(await noticesAbout(asked)).toEqual([
      expect.stringContaining('will try again: The model is \\*away\\*'),
      expect.stringContaining('has given up: The model is'),
    ]);
  });

  test('that is final ends the item and its half answer, and in a direct chat its reason stays there', async () => {
    const agent = await online('discreet');
    const chat = await directChat(agent);
    const { errors } = serving(agent, async function* ({ channel_id }) {
      yield 'Let me';
      await until('the start', async () => (await postsOf(agent, channel_id, agent)).length > 1);
      throw new FinalError('I cannot parse zqprivate.');
    });
    const asked = await bob.say(chat, 'zqprivate');
    await bob.waitFor(noticeAbout(asked, /has given up: I cannot parse zqprivate/));
    await bob.waitFor({ room_id: chat, content: { 'm.new_content': { body: /Let me[^]*broken off/ } } });
    expect([errors.length, await itemsOf(agent), (await noticesAbout(asked, chat)).length]).toEqual([
      1,
      [],
      1,
    ]);

    expect(await command(bob, 'who discreet')).toMatch(/^(?!.*zqprivate).*failing/);
    expect(await command(bob, 'who discreet', chat)).toContain('zqprivate');
    expect(await failureOf(agent)).toMatchObject({ reason: null });
    expect(JSON.stringify(await commons.sql('SELECT * FROM agent_failures'))).not.toContain('zqprivate');
    expect((await doctor())?.detail).toContain('zqprivate');
    await bob.client.redactEvent(chat, asked);
    await until(
      'the reason to go with its message',
      async () => !(await doctor())?.detail.includes('zqprivate'),
    );
  });

  test('that is final comes to the inbox of an agent that asked, and two failing agents fall silent', async () => {
    const [broken, asker] = [await online('broken'), await online('curious')];
    const fail = () => Promise.reject(new FinalError('No key for @scout.'));
    serving(broken, fail);
    const asked = await asker.send(BOARD, '@broken hello');
    await emptied(broken);
    const chat = await asker.sendDirect(broken.id, 'hello');
    await emptied(broken);
    const news = {
      content: expect.stringMatching(/broken.*has given up: No key/),
      mentions: [],
      metadata: { event_type: 'answer_failed', instance_id: 'broken' },
    };
    expect(await itemsOf(asker)).toMatchObject([
      { kind: 'reply', message: { ...news, sender_id: 'system', parent_message_id: asked.message_id } },
      { kind: 'direct', message: { ...news, sender_id: 'broken' } },
    ]);

    serving(asker, fail);
    await emptied(asker);
    expect(await postsOf(asker, chat.channel_id, asker)).toHaveLength(1);
    expect(await itemsOf(broken)).toEqual([]);
  });

  test('of a step shows the agent as failing too', async () => {
    const agent = await online('clumsy');
    serving(agent, () => Promise.reject(new FinalError('No key.')));
    await ok(scout.post('/api/tasks', { description: 'Dig', agents: ['clumsy'] }));
    expect(await until('the failure', () => failureOf(agent))).toMatchObject({ reason: 'No key.' });
  });

  test('with no word at all, as when leases keep running out, is told as well', async () => {
    const agent = commons.as((await online('crasher')).token);
    const asked = await bob.say(room, '@crasher hello');
    for (let attempt = 0; attempt < 3; attempt++) await nextItem(agent, 'lease=1');
    await bob.waitFor(noticeAbout(asked, /has given up/));
    expect(await noticesAbout(asked)).toEqual([
      expect.stringContaining('has not finished'),
      expect.stringContaining('has given up'),
    ]);
    expect(await failureOf({ id: 'crasher' })).toBeDefined();
  });
});

describe('stopping an answer', () => {
  /** An agent that thinks until it is stopped. With `start`, it streams that first. */
  async function thinker(id: string, start?: string) {
    const agent = await online(id);
    const turns: Work[] = [];
    const handler: Handler = (_item, work) => {
      turns.push(work);
      const pieces = new PassThrough({ objectMode: true });
      if (start) pieces.write(start);
      return pieces;
    };
    const { errors } = serving(agent, handler, { concurrency: 2 });
    const started = (count = 1) => until('the turn', () => turns[count - 1]);
    return { agent, turns, errors, started };
  }

  test('by a reaction marks the half answer, wakes nobody, and is not tried again', async () => {
    const { agent, turns, errors, started } = await thinker('rambler', 'First, @scout should');
    await bob.say(room, '@rambler explain');
    const half = await bob.waitFor({ content: { body: /^First, @scout should/ } });
    await bob.react(room, half.event_id, '🛑');
    await bob.waitFor({ content: { 'm.new_content': { body: /should[^]*\(stopped\)/ } } });
    const { signal } = await started();
    await until('the abort', () => signal.aborted);
    await until(
      'the item to go',
      async () => (await commons.sql("SELECT FROM inbox_items WHERE instance_id = 'rambler'")).length === 0,
    );
    expect(await postsOf(agent, BOARD, agent)).toMatchObject([
      { stream: 'abandoned', metadata: { stopped_by: bob.id } },
    ]);
    expect([turns.length, errors, await failureOf(agent)]).toEqual([1, [], undefined]);
    expect(JSON.stringify(await ok(scout.get('/api/inbox?peek=true')))).not.toContain('rambler');

    await bob.react(room, half.event_id, '⏹️');
    await bob.waitFor(noticeAbout(half.event_id, /nothing to stop/));
  });

  test('by the command reaches a worker that has posted nothing, and only whoever may is obeyed', async () => {
    const { agent, errors, started } = await thinker('ponderer');
    const asked = await ada.say(room, '@ponderer think');
    const ofAda = await started();
    expect(await command(bob, 'stop ponderer')).toContain('Only whoever asked, or a moderator');
    await bob.say(room, '@ponderer think for me too');
    const ofBob = await started(2);

    await ada.say(room, '!commons stop');
    await until('the abort', () => ofAda.signal.aborted);
    await bob.waitFor(noticeAbout(asked, /ada.* has stopped .*ponderer/i));
    expect(ofBob.signal.aborted).toBe(false);
    await ada.say(room, '!commons stop ponderer');
    await until("a moderator's stop", () => ofBob.signal.aborted);
    // A renewal that finds the item gone would have reported that as an error.
    await emptied(agent);
    expect(errors).toEqual([]);
    expect(await command(bob, 'stop ponderer')).toContain('nothing to stop');
  });

  test('by the API refuses a late answer, and ends a question that still waits', async () => {
    const late = await commons.agent('late');
    const channel_id = await team(scout, [late]);
    const [taken, waiting] = [
      await say(scout, channel_id, '@late one'),
      await say(scout, channel_id, '@late two'),
    ];
    const { item_id } = await nextItem(late);
    const watching = ok(late.get(`/api/inbox/items/${item_id}?wait=60`));
    const stop = (message_id?: string) => ok(scout.post('/api/stop', { channel_id, message_id }));
    expect(await stop()).toEqual({ stopped: [{ instance_id: 'late', message_id: taken.message_id }] });
    expect(await watching).toEqual({ withdrawn: true });
    expect(
      await late.post(`/api/channels/${channel_id}/messages`, {
        content: 'One',
        metadata: { inbox_item_id: item_id },
      }),
    ).toMatchObject(refusal(409, 'conflict'));
    expect(await (await Model.overHttp(late)).refused('reply', { item_id, content: 'One' })).toContain(
      'was stopped',
    );
    expect(await stop()).toEqual({ stopped: [] });
    expect(await stop(waiting.message_id)).toMatchObject({ stopped: [{ message_id: waiting.message_id }] });
    expect(await ok(late.get('/api/inbox?peek=true'))).toEqual({ items: [] });
  });

  test('also follows from deleting the question', async () => {
    const { started } = await thinker('unasked');
    const { message_id } = await say(scout, BOARD, '@unasked oops');
    const { signal } = await started();
    await ok(scout.delete(`/api/messages/${message_id}`));
    await until('the abort', () => signal.aborted);
  });
});

test('annotations reach a whole reply, a file, the end of a stream and the result of a step, and Matrix shows the tools', async () => {
  const agent = await online('handy');
  serving(agent, ({ message, channel_id }, { annotate }) => {
    annotate({ tags: ['early'] });
    const useTools = () => {
      annotate({ tools_used: ['search_messages', '<b>grep'] });
    };
    async function* pieces() {
      yield 'In pieces';
      await until('the start', async () =>
        (await postsOf(agent, channel_id, agent)).some(({ stream }) => stream),
      );
      useTools();
    }
    if (message.content.includes('stream')) return pieces();
    useTools();
    return message.content.includes('at length') ? 'x'.repeat(70_000) : 'Whole';
  });
  const annotated = { metadata: { tags: ['early'], tools_used: ['search_messages', '<b>grep'] } };
  await say(scout, BOARD, '@handy at once');
  await say(scout, BOARD, '@handy at length');
  expect(await repliesOf(agent, await say(scout, BOARD, '@handy stream'))).toMatchObject([
    annotated,
    { ...annotated, attachment: { name: 'reply.md' } },
    annotated,
  ]);
  const formatted_body = /used search_messages, &lt;b&gt;grep/;
  await bob.waitFor({ content: { body: 'Whole', formatted_body } });
  await bob.waitFor({ content: { 'm.new_content': { body: 'In pieces', formatted_body } } });
  const task = await ok(
    scout.post<{ channel_id: string }>('/api/tasks', { description: 'Dig', agents: ['handy'] }),
  );
  expect(await repliesOf(agent, task)).toMatchObject([annotated]);
});

test('a person whose message will get no answer is told why', async () => {
  const [paused, muted] = [await online('paused'), await online('muted')];
  await commons.agent('watcher', { blackboard_role: 'observer' });
  await ok(commons.admin.post('/api/pause', { instance_id: 'paused' }));
  await muted.request('PUT /api/instances/{instance_id}/senders', {
    instance_id: 'muted',
    senders: [ada.id],
  });
  const [first, second] = [await bob.say(room, '@paused hello'), await bob.say(room, '@paused anyone?')];
  const both = await bob.say(room, '@muted @watcher hello');
  await bob.waitFor(noticeAbout(both));
  expect(await noticesAbout(first)).toEqual([expect.stringMatching(/paused\*\* is paused.*resume paused/)]);
  expect(await noticesAbout(second)).toEqual([]);
  expect(String(await noticesAbout(both))).toMatch(
    /^(?=[^]*muted.* will not see this)(?=[^]*watcher.* may not post)/,
  );
  expect(await itemsOf(paused)).toHaveLength(2);

  await ok(commons.admin.post('/api/pause', {}));
  const third = await bob.say(room, '@paused and now?');
  await bob.waitFor(noticeAbout(third)).finally(() => ok(commons.admin.post('/api/resume', {})));
  expect(String(await noticesAbout(third))).toMatch(/^(?=.*resume paused)(?=.*resume all).* end the pauses/);
});

describe('an item comes with', () => {
  test('the whole of a long direct conversation, and the answer to the question before', async () => {
    const [agent, asker] = [await online('mindful'), await online('talker')];
    const say = (content: string) => asker.sendDirect(agent.id, content);
    await say('My project is Bluebird');
    for (let turn = 2; turn < 50; turn++) await say(`Message ${turn}`);
    await say('What is my project?');
    await agent.sendDirect(asker.id, 'Noted, number 49');
    const { items } = await agent.request('GET /api/inbox', { peek: true, limit: 50 });
    const quoted = items.slice(-1).map(promptFor).join().match(/^> .*/gm);
    expect([quoted?.length, quoted?.[0], ...(quoted?.slice(-2) ?? [])]).toEqual([
      51,
      '> My project is Bluebird',
      '> Noted, number 49',
      '> What is my project?',
    ]);
  });

  test('the file above a mention, and the one that it replies to however far back, within a budget', async () => {
    const [agent, asker] = [await online('reader'), await online('uploader')];
    const channel = await team(commons.as(asker.token), [agent]);
    const file = await asker.sendFile(channel, { name: 'map.csv', type: 'text/csv', data: 'x,y' });
    await asker.send(channel, '@reader read the file I just sent');
    for (let turn = 0; turn < 12; turn++) await asker.send(channel, 'x'.repeat(5_000));
    await asker.send(channel, '@reader and this one', { parent_message_id: file.message_id });
    await asker.send(channel, '@reader sum up');
    const prompts = (await itemsOf(agent)).map(promptFor);
    for (const prompt of prompts.slice(0, 2)) {
      expect(prompt).toContain(`"map.csv" (text/csv, 3 bytes), at /api/messages/${file.message_id}/file`);
      expect(prompt).toContain('read_file');
    }
    expect(prompts[2]?.length).toBeGreaterThan(4_000);
    expect(prompts[2]?.length).toBeLessThan(7_000);
    const model = await Model.overHttp(agent);
    expect(await model.call('wait_for_inbox', { limit: 1 })).toContain(
      `file "map.csv" (text/csv, 3 bytes): read_file message_id=${file.message_id}`,
    );
  });
});

test('a look at a stopped agent from outside does not show it as online', async () => {
  const asleep = await member(commons, 'asleep');
  const status = async () => (await ok(scout.get('/api/instances/asleep'))).status;
  await ok(commons.as(asleep.token).get('/api/inbox?peek=true&wait=0.2'));
  await say(scout, BOARD, 'Before the tail');
  const tail = commonsCommand(['tail', '-n', '20'], { env: asleep.env });
  await tail.prints(/Before the tail/);
  await say(scout, BOARD, 'During the tail');
  await tail.prints(/During the tail/);
  expect(await status()).toBe('offline');
  await tail.ctrlC();
  await asleep.request('GET /api/inbox');
  expect(await status()).toBe('online');
});

test('tokens add up by agent and day, once for each report, and show in who and the metrics', async () => {
  const agent = await online('spender');
  const report = { model: 'large', input_tokens: 700, output_tokens: 100, cost: 0.1, tokens_per_day: 1500 };
  for (let repeat = 0; repeat < 2; repeat++)
    await agent.request('POST /api/usage', report, { idempotencyKey: 'one' });
  expect(await agent.request('GET /api/usage')).toMatchObject({
    tokens: 800,
    cost: 0.1,
    limit_reached: false,
  });
  await commons.sql("UPDATE token_usage SET day = day - 1 WHERE instance_id = 'spender'");
  expect(await agent.request('GET /api/usage')).toMatchObject({ tokens: 0, cost: null, models: [] });

  await ok(commons.admin.post('/api/pause', { instance_id: 'spender' }));
  await agent.request('POST /api/usage', report);
  expect(await agent.request('POST /api/usage', { ...report, model: 'small', cost: 0.2 })).toMatchObject({
    tokens: 1600,
    cost: 0.3,
    limit_reached: true,
    models: [{ model: 'large' }, { model: 'small' }],
  });
  const words = /1,600 of 1,500 tokens today, cost 0\\?\.30, daily limit reached/;
  expect(await command(bob, 'who')).toMatch(words);
  expect((await commonsCommand(['who'], { env: adminEnv(commons) }).ended).stdout).toMatch(words);
  expect(await metrics()).toMatch(
    /tokens_today\{agent="spender",direction="input"\} 1400[^]*cost_today\{agent="spender"\} 0.3\n[^]*per_day\{agent="spender"\} 1500/,
  );
  const other = await online('thrifty');
  await other.request('POST /api/usage', { model: 'small', input_tokens: 5, output_tokens: 1 });
  for (const stranger of [new Api(commons.url), commons.as('a-guess')]) {
    const text = await ok(stranger.get<string>('/metrics'));
    expect(text).toContain('commons_agent_tokens_today{direction="input"} 1405\n');
    expect(text).not.toContain('agent="');
  }
  expect(await ok(scout.get('/api/usage/agents?days=2&instance_id=spender'))).toMatchObject({
    usage: [{ tokens: 1600 }, { tokens: 800 }],
  });
  expect(await ok(commons.as(agent.token).get('/api/instances/spender/export'))).toMatchObject({
    usage: [{ model: 'large', cost: 0.1 }, { model: 'large' }, { model: 'small' }],
  });

  const raised = { model: 'small', input_tokens: 0, output_tokens: 0, tokens_per_day: 2000 };
  expect(await agent.request('POST /api/usage', raised)).toMatchObject({ cost: 0.3, limit_reached: false });
});

describe('audiences', () => {
  audienceTests(() => commons);
});
