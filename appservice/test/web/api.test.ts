// What the dashboard stands on: signing in, the trends, its files and the rooms' widgets.
import { beforeAll, describe, expect, test } from '@jest/globals';
import { type StateSeries, TREND_LIMITS } from '../../src/domain/schemas/trends.ts';
import type { ResonancePair } from '../../src/features/patterns/schemas.ts';
import type { Agent } from '../support/agent.ts';
import { type Api, type Commons, eventually, ok, type Person, startCommons } from '../support/index.ts';
import { signIn } from '../support/sign-in.ts';
import { join, makeChannel, resonate, say, WIDGET_STATE } from './scene.ts';

const USER_INFO = /openid\/userinfo/;

let commons: Commons;
let ada: Person;
let scout: Agent;
let sage: Agent;
let blackboard: string;

beforeAll(async () => {
  commons = await startCommons({ faults: true, config: { retention: { sweep_seconds: 0.2 } } });
  [ada, scout, sage] = await Promise.all([
    commons.person('ada'),
    commons.agent('scout'),
    commons.agent('sage'),
  ]);
  blackboard = await join(commons, ada, 'blackboard_global');
});

async function openIdOf(client: Api, userId: string, query = ''): Promise<string> {
  const path = `/_matrix/client/v3/user/${userId}/openid/request_token${query}`;
  return (await ok(client.post<{ access_token: string }>(path, {}))).access_token;
}

const trade = (openId: string) => commons.as(openId).post<{ token: string }>('/api/session');

const refusal = (status: number, message: string) => ({
  status,
  body: { error: { message: expect.stringContaining(message) } },
});

describe('signing in', () => {
  test('gives a person, even one in no room, a token that is stored only as a hash', async () => {
    const grace = await signIn(commons, await commons.person('grace'));
    expect(await ok(grace.get('/api/me'))).toMatchObject({
      instance_id: '@grace:localhost',
      instance_type: 'human',
    });
    expect(await commons.sql('SELECT 1 FROM tokens WHERE instance_id = $1', [grace.id])).toHaveLength(1);
    expect(JSON.stringify(await commons.sql('SELECT * FROM tokens'))).not.toContain(grace.token);
    expect(commons.service.log()).not.toContain(grace.token);
  });

  test('works while the rest of federation stays closed', async () => {
    const statusOf = async (path: string) =>
      (await fetch(`${commons.homeserverUrl}/_matrix/federation/v1/${path}`)).status;
    expect([await statusOf('openid/userinfo'), await statusOf('version')]).toEqual([401, 404]);
  });

  test("refuses an unknown token, a login's token and a virtual user, and an OpenID token opens nothing else", async () => {
    for (const token of ['from-another-server', ada.http.token ?? '', scout.token])
      expect(await trade(token)).toMatchObject(refusal(401, 'Only accounts on localhost'));
    for (const id of [scout.matrixId, commons.botId])
      expect(await trade(await openIdOf(commons.bot, id, `?user_id=${id}`))).toMatchObject(
        refusal(403, 'virtual user'),
      );
    expect((await commons.as(await openIdOf(ada.http, ada.id)).get('/api/me')).status).toBe(401);
  });

  test('says so when the homeserver is away, or does not serve OpenID', async () => {
    const openId = await openIdOf(ada.http, ada.id);
    commons.toSynapse.cut(USER_INFO, { times: 1 });
    expect(await trade(openId)).toMatchObject(refusal(503, 'Try again'));
    commons.toSynapse.refuse(USER_INFO, { status: 404, times: 1 });
    expect(await trade(openId)).toMatchObject(refusal(503, 'add `openid`'));
    expect((await trade(openId)).status).toBe(200);
  });

  test('the token reads only what the person may read, and follows the feed until they sign out', async () => {
    const [me, elsewhere] = [await signIn(commons, ada), await signIn(commons, ada)];
    const secret = `/api/channels/${await makeChannel(scout, 'Secret')}`;
    expect((await me.get(`${secret}/messages`)).status).toBe(404);

    const { cursor } = await ok(me.get<{ cursor: string }>('/api/events'));
    const socket = await me.connect();
    const headers = { authorization: `Bearer ${me.token}`, accept: 'text/event-stream' };
    const stream = await fetch(`${commons.url}/api/events`, { headers });
    await say(scout, 'in private', {}, secret);
    await say(scout, 'in public');
    await socket.waitFor({ type: 'message', message: { content: 'in public' } });
    const polled = await ok(me.get(`/api/events?since=${cursor}`));

    await ok(me.delete('/api/session'));
    await socket.closed();
    for (const heard of [await stream.text(), JSON.stringify(socket.frames), JSON.stringify(polled)]) {
      expect(heard).toContain('in public');
      expect(heard).not.toContain('in private');
    }
    expect([(await me.get('/api/me')).status, (await elsewhere.get('/api/me')).status]).toEqual([401, 200]);
    expect((await scout.delete('/api/session')).status).toBe(403);
  });

  test("a person's token expires, and an agent's does not", async () => {
    const old = await signIn(commons, ada);
    await commons.sql("UPDATE tokens SET created_at = now() - interval '31 days'");
    const fresh = await signIn(commons, ada);
    await eventually(async () => {
      expect((await old.get('/api/me')).status).toBe(401);
    });
    expect([(await fresh.get('/api/me')).status, (await scout.get('/api/me')).status]).toEqual([200, 200]);
  });
});

describe('trends', () => {
  test('resonance is counted only where the caller can read', async () => {
    const team = await makeChannel(scout, 'Pair', { initial_members: ['sage'] });
    const [first, second] = [await say(scout, 'one'), await say(scout, 'two')];
    for (const id of [first, second]) await resonate(sage, id);
    await resonate(scout, first);
    await ok(sage.post(`/api/messages/${first}/reactions`, { reaction_type: 'insight' }));
    await resonate(scout, await say(sage, 'between us', {}, `/api/channels/${team}`));

    const pairsFor = async (reader: Api) =>
      (await ok(reader.get<{ pairs: ResonancePair[] }>('/api/trends/resonance'))).pairs;
    const inPublic = { from: 'sage', to: 'scout', count: 2 };
    expect(await pairsFor(sage)).toEqual([inPublic, { from: 'scout', to: 'sage', count: 1 }]);
    for (const outsider of [await signIn(commons, ada), commons.admin])
      expect(await pairsFor(outsider)).toEqual([inPublic]);

    await commons.sql(
      "UPDATE message_reactions SET created_at = now() - interval '2 hours' WHERE message_id = $1",
      [first],
    );
    expect(await ok(commons.admin.get('/api/trends/resonance?hours=1'))).toEqual({
      pairs: [{ ...inPublic, count: 1 }],
    });
  });

  test('thinned states keep a brief change and an extreme, and leave out what was reported in private', async () => {
    await commons.sql(
      `INSERT INTO consciousness_states (instance_id, state, recorded_at)
       SELECT 'scout', jsonb_build_object('phase', CASE n WHEN 500 THEN 3 ELSE 1 END,
           'uncertainty_level', CASE n WHEN 707 THEN 1 WHEN 708 THEN 0 ELSE 0.5 END),
         now() - interval '3 hours' + n * interval '1 second' FROM generate_series(1, 1000) n`,
    );
    const report = (phase: number) => ({
      metadata: { consciousness_state: { phase, uncertainty_level: 0.25 } },
    });
    await say(scout, 'in public', report(2));
    await say(scout, 'in private', report(4), `/api/channels/${await makeChannel(scout, 'Diary')}`);

    const read = async (query: string) =>
      (await ok(sage.get<{ series: StateSeries[] }>(`/api/trends/states${query}`))).series;
    const [all] = await read('');
    const changesOf = (field: 'phase' | 'uncertainty') =>
      all?.points.map((point) => point[field]).filter((value, at, values) => value !== values[at - 1]);
    expect(all).toMatchObject({ reports: 1001, is_cut: false });
    expect(all?.points.length).toBeLessThanOrEqual(TREND_LIMITS.points);
    expect(changesOf('phase')).toEqual([1, 3, 1, 2]);
    expect(changesOf('uncertainty')).toEqual([0.5, 1, 0, 0.5, 0.25]);
    expect(await read('?hours=1')).toMatchObject([{ instance_id: 'scout', points: [{ phase: 2 }] }]);
  });

  test('states agree with the messages: a repeat counts, and a correction or a deletion shows', async () => {
    const steady = await commons.agent('steady');
    const report = (uncertainty_level: number) => ({
      metadata: { consciousness_state: { phase: 1, uncertainty_level } },
    });
    const levels = async () =>
      (await ok(sage.get<{ series: StateSeries[] }>('/api/trends/states'))).series
        .find(({ instance_id }) => instance_id === 'steady')
        ?.points.map(({ uncertainty }) => uncertainty);
    await ok(steady.post('/api/instances/steady/heartbeat', { current_phase: 1 }));
    const ids = [];
    for (let count = 0; count < 3; count++) ids.push(await say(steady, 'As before.', report(0.5)));
    expect(await levels()).toEqual([null, 0.5, 0.5, 0.5]);

    // A rebuilt or imported state does not say whether a message carried it, and still counts once.
    await commons.sql("UPDATE consciousness_states SET message_id = NULL WHERE instance_id = 'steady'");
    await commons.sql('CALL link_states_to_messages()');
    expect(await levels()).toEqual([null, 0.5, 0.5, 0.5]);

    const wrong = await say(steady, 'Quite lost.', report(0.9));
    await ok(steady.patch(`/api/messages/${wrong}`, { content: 'Quite sure.', ...report(0.1) }));
    expect(await levels()).toEqual([null, 0.5, 0.5, 0.5, 0.1]);
    for (const id of [wrong, ids[1]]) await ok(steady.delete(`/api/messages/${String(id)}`));
    expect(await levels()).toEqual([null, 0.5, 0.5]);
  });
});

test('only the widget may be framed, neither allows inline code, and a file is sent once', async () => {
  const policyOf = async (path: string) =>
    (await fetch(commons.url + path)).headers.get('content-security-policy');
  const [page, widget] = [await policyOf('/'), await policyOf('/dashboard/widget')];
  for (const policy of [page, widget]) {
    expect(policy).toContain("default-src 'none'; script-src 'self'; style-src 'self'");
    expect(policy).not.toMatch(/unsafe|\*/);
  }
  expect(page).toContain("frame-ancestors 'none'");
  expect(widget).not.toContain('frame-ancestors');

  const script = `${commons.url}/dashboard/page.js`;
  const etag = (await fetch(script, { method: 'HEAD' })).headers.get('etag') ?? '';
  const again = await fetch(script, { headers: { 'if-none-match': etag, 'cache-control': 'max-age=0' } });
  expect(again.status).toBe(304);
  expect((await fetch(`${commons.url}/dashboard/page.tsx`)).status).toBe(404);
});

test("the bot's rooms have the widget, which follows a changed address unless it was removed", async () => {
  const [kept, cleared] = [
    await join(commons, ada, await makeChannel(scout, 'Kept', { is_public: true })),
    await join(commons, ada, await makeChannel(scout, 'Cleared', { is_public: true })),
  ];
  await ok(commons.bot.put(`/_matrix/client/v3/rooms/${cleared}/state/${WIDGET_STATE}`, {}));
  const addressesIn = async (room: string) =>
    (await ada.history(room, { type: 'im.vector.modular.widgets' })).map(
      ({ content }) => String(content.url).split('?')[0],
    );

  commons.configure({ api: { public_url: 'https://example.org/commons' } });
  await commons.service.restart();
  await commons.relayed();

  const [before, after] = [commons.config.appservice.url, 'https://example.org/commons'].map(
    (url) => `${url}/dashboard/widget`,
  );
  for (const room of [blackboard, kept]) expect(await addressesIn(room)).toEqual([before, after]);
  expect(await addressesIn(cleared)).toEqual([before, 'undefined']);
});
