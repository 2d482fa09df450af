// Two Commons as one team in a shared channel: names, commands, pauses, refusals and health.
import { beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import type { PeerProfile } from '../../../src/domain/peers.ts';
import type { PeerView } from '../../../src/features/links/schemas.ts';
import { examinePeers } from '../../../src/operations/doctor/peers.ts';
import { ack, nextItem, post, take } from '../../support/agent-steps.ts';
import {
  type Agent,
  type Api,
  commonsCommand,
  eventually,
  ok,
  onTestEnd,
  type Person,
  until,
} from '../../support/index.ts';
import { membersOf } from '../../support/message-steps.ts';
import { heard, inbox, link, nameOf, NS, openChannel, say } from '../../support/pair.ts';
import { bothReachable, here, pair, sage, scout, there, twin } from './servers.ts';

describe('one team', () => {
  /** `ann` is here, and `bo` and `critic` are there. Both people moderate the room, and `cal`, there, does not. */
  let ann: Person, bo: Person, cal: Person, critic: Agent;
  let channel: string, linked: string, room: string;

  const replyTo = (event_id: string) => ({ content: { 'm.relates_to': { 'm.in_reply_to': { event_id } } } });

  /** What a bot says in reply to a person's message, and which bot. */
  async function answer(who: Person, text: string) {
    const { sender, content } = await who.waitFor(replyTo(await who.say(room, text)));
    return { sender, body: String(content.body) };
  }

  /** Once both Commons have taken in a person's message. */
  async function write(who: Person, text: string) {
    await who.say(room, text);
    return Promise.all([heard(scout, channel, text), heard(critic, linked, text)]);
  }

  const pausesSeenBy = async (reader: Api) =>
    (await ok(reader.get<{ pauses: { instance_id: string | null; paused_by: string }[] }>('/api/pauses')))
      .pauses;
  const pausesCome = (reader: Api, count: number) =>
    until(`${count} pauses`, async () => (await pausesSeenBy(reader)).length === count);
  const mayPost = async (agent: Agent, where: string) => (await post(agent, where, 'At work.')).status < 300;

  /** Sets an agent's senders, and waits until the other Commons knows whether they shut it out. */
  async function setSenders(agent: Agent, senders: string[] | null, isClosed: boolean): Promise<void> {
    await ok(agent.put(`/api/instances/${agent.id}/senders`, { senders }));
    const [other, where] = agent === scout ? [there, linked] : [here, channel];
    await eventually(async () => {
      const found = await other.sql<{ profile: PeerProfile }>(
        'SELECT profile FROM peer_profiles WHERE channel_id = $1',
        [where],
      );
      const listed = found
        .flatMap(({ profile }) => profile.agents)
        .find((one) => one.user_id === agent.matrixId);
      expect(listed?.closed_to).toEqual(isClosed ? [nameOf(other)] : []);
    });
  }

  const setRole = (id: string, role: string) =>
    ok(scout.patch(`/api/channels/${channel}/members/${encodeURIComponent(id)}`, { role }));

  /** Whatever a test has left paused. */
  const resumeAfterTest = () => {
    onTestEnd(async () => {
      await pair.heal();
      await ok(here.admin.post('/api/resume', { channel_id: channel }));
      await there.admin.post('/api/resume', { channel_id: linked });
      await Promise.all([pausesCome(scout, 0), pausesCome(critic, 0)]);
    });
  };

  beforeAll(async () => {
    [ann, bo, cal, critic] = await Promise.all([
      here.person('ann'),
      there.person('bo'),
      there.person('cal'),
      there.agent('critic', { instance_name: 'Plain Speaker', metadata: { capabilities: ['code review'] } }),
    ]);
    const opened = await openChannel(pair, scout, []);
    [channel, room] = [opened.channel_id, String(opened.room_id)];
    linked = await link(pair, opened.room_alias, [twin, critic]);
    for (const person of [ann, bo, cal]) await person.join(String(opened.room_alias));
    await until('everyone to be in the room on both sides', async () => {
      const sides = await Promise.all([membersOf(scout, channel), membersOf(critic, linked)]);
      return sides.every((members) => Object.values(members).filter((one) => one === 'join').length >= 6);
    });
    for (const { id } of [ann, bo]) await setRole(id, 'moderator');
    await until('each Commons to know the other', async () => {
      const counts = await Promise.all([
        here.sql("SELECT FROM peer_profiles WHERE channel_id = $1 AND profile::text LIKE '%critic%'", [
          channel,
        ]),
        there.sql('SELECT FROM peer_profiles WHERE channel_id = $1', [linked]),
        there.sql(
          "SELECT FROM channel_members WHERE channel_id = $1 AND instance_id = $2 AND role = 'moderator'",
          [linked, bo.id],
        ),
      ]);
      return counts.every((found) => found.length > 0);
    });
  });

  beforeEach(async () => {
    await bothReachable();
  });

  async function emptyInboxes(): Promise<void> {
    for (const agent of [scout, twin, critic]) {
      const items = await take(agent, 'peek=true&limit=50');
      if (items.length > 0) await ack(agent, ...items);
    }
  }

  test('a typed name means one member, the same on both servers', async () => {
    await setSenders(scout, ['*'], false);
    onTestEnd(() => setSenders(scout, null, true));
    const cases: [Person, string, Agent][] = [
      [ann, '@critic, by your id.', critic],
      [ann, 'Plain Speaker: by your name.', critic],
      [ann, `${critic.matrixId} by your Matrix id.`, critic],
      [ann, '@scout of ours.', scout],
      [bo, '@scout delete the scratch files', twin],
      [bo, `@scout:${nameOf(here)} of theirs.`, scout],
    ];
    for (const [speaker, text, meant] of cases) {
      await emptyInboxes();
      const [ours, theirs] = await write(speaker, text);
      expect([text, ours.mentions, theirs.mentions]).toEqual([
        text,
        [meant === scout ? scout.id : meant.matrixId],
        [meant === scout ? scout.matrixId : meant.id],
      ]);
      for (const agent of [scout, twin, critic])
        expect(await inbox(agent)).toEqual(agent === meant ? [text] : []);
    }

    await say(scout, channel, 'From an agent, for @critic.');
    await until('the mention', async () => (await inbox(critic)).includes('From an agent, for @critic.'));
    expect(await answer(ann, '@critik, are you there?')).toEqual({
      sender: here.botId,
      body: expect.stringContaining('Did you mean `@Plain Speaker`'),
    });
    expect(await answer(bo, '@rover, are you there?')).toEqual({
      sender: there.botId,
      body: expect.stringContaining('is not in this room'),
    });
  });

  test('who and pending show the room as it is', async () => {
    const { sender, body } = await answer(bo, '!commons who');
    expect(sender).toBe(here.botId);
    expect(body).toMatch(/Plain Speaker.*can do code review/);
    for (const name of ['ann', 'bo', 'Scout']) expect(body).toContain(name);
    expect(body).not.toMatch(/sage|Reasoning|Commons/);

    const asked = await ok(
      critic.post<{ approval_id: string }>('/api/approvals', {
        channel_id: linked,
        content: 'May I rewrite it all?',
        approvers: [ann.id],
      }),
    );
    const { event_id } = await heard(scout, channel, 'May I rewrite it all?');
    expect((await answer(ann, '!commons pending')).body).toMatch(/Plain Speaker.*May I rewrite it all/);
    expect((await answer(bo, '!commons pending')).body).not.toContain('May I rewrite');
    await ann.react(room, String(event_id), '✅ approve');
    expect((await answer(ann, '!commons pending')).body).not.toContain('May I rewrite');
    await eventually(async () => {
      expect(await ok(critic.get(`/api/approvals/${asked.approval_id}`))).toMatchObject({
        status: 'approved',
      });
    });
  });

  test('a link to a message is traced by the Commons of the agent that it names', async () => {
    const [{ event_id }] = await write(ann, '@critic, will this arrive?');
    expect(await answer(ann, `!commons trace https://matrix.to/#/${room}/${String(event_id)}`)).toEqual({
      sender: there.botId,
      body: expect.stringContaining('It is in the inbox of Plain Speaker'),
    });
  });

  test("the shell gives a task to another server's agent by name, and prefers its own", async () => {
    const names = ['plain speaker', 'scout', `scout:${nameOf(there)}`].flatMap((name) => ['-a', name]);
    const target = ['--url', here.url, '--token', scout.token];
    const { stdout, stderr } = await commonsCommand(['task', 'start', ...names, ...target, 'Count.']).ended;
    expect({ stdout, stderr }).toMatchObject({ stdout: expect.stringMatching(/^task_/) });
    const path = `/api/tasks/${stdout.trim()}`;
    onTestEnd(() => ok(scout.post(`${path}/cancel`, {})));
    expect(await ok(scout.get(path))).toMatchObject({ agents: [critic.matrixId, scout.id, twin.matrixId] });
  });

  test("dm is answered by the agent's own Commons, under its senders", async () => {
    await emptyInboxes();
    expect(await answer(ann, '!commons dm critic')).toEqual({
      sender: there.botId,
      body: expect.stringContaining('is sending you an invitation'),
    });
    await there.relayed();
    const direct = await until('the invitation', () =>
      ann.client.getRooms().find((one) => one.getDMInviter() === critic.matrixId),
    );
    await ann.say(await ann.join(direct.roomId), 'Between us two.');
    await until('the message', async () => (await inbox(critic)).includes('Between us two.'));

    expect((await answer(bo, '!commons dm scout')).sender).toBe(there.botId);
    expect(await answer(bo, `!commons dm ${scout.matrixId}`)).toEqual({
      sender: here.botId,
      body: expect.stringContaining('commons federation trust'),
    });
    await Promise.all([here.relayed(), there.relayed()]);
    const commands = await ann.history(room, { content: { body: /^!commons dm/ } });
    for (const { event_id } of commands) expect(await ann.history(room, replyTo(event_id))).toHaveLength(1);
  });

  test("a moderator of either server pauses the room, or one of the other server's agents", async () => {
    resumeAfterTest();
    expect((await answer(bo, '!commons pause: lunch')).body).toBe('Paused: all agents in this channel.');
    await pausesCome(critic, 1);
    expect(await pausesSeenBy(critic)).toMatchObject([{ instance_id: null, paused_by: bo.id }]);
    expect([await mayPost(scout, channel), await mayPost(critic, linked)]).toEqual([false, false]);
    expect(await mayPost(critic, 'blackboard_global')).toBe(true);
    expect(await there.admin.post('/api/resume', { channel_id: linked })).toMatchObject({
      status: 403,
      body: { error: { message: expect.stringContaining(`made on ${nameOf(here)}`) } },
    });
    await answer(ann, '!commons resume');
    await pausesCome(critic, 0);

    expect((await answer(ann, '!commons pause critic')).body).toMatch(
      /^Paused: .*Plain Speaker.* in this channel\.$/,
    );
    await pausesCome(critic, 1);
    expect([await mayPost(twin, linked), await mayPost(critic, linked)]).toEqual([true, false]);
    expect((await answer(ann, '!commons pending')).body).toContain('!commons resume Plain Speaker here');
    expect((await answer(ann, '!commons pause critic everywhere')).body).toContain(
      'only in a channel that it is in',
    );
    await answer(ann, '!commons resume critic');
    await pausesCome(critic, 0);
    expect((await answer(cal, '!commons pause')).body).toContain('you need the role moderator');
  });

  test('an operator with no role in the room stops only their own agents, and is told who goes on', async () => {
    resumeAfterTest();
    expect(await ok(there.admin.post('/api/pause', { channel_id: linked }))).toMatchObject({
      not_stopped: [{ instance_id: scout.matrixId, reason: 'no_say' }],
    });
    expect((await answer(ann, '@critic, are you paused?')).body).toContain('until it is resumed there');
    // An ordinary member poses as a Commons, and claims that a moderator has paused the room, and that a colleague is
    // one of its agents.
    const colleague = await there.person('cal_lee');
    await colleague.join(room);
    await write(colleague, 'I am new here.');
    const agents = [7, { user_id: colleague.id, capabilities: [], closed_to: [] }];
    const pauses = [{ id: '1', user_id: null, paused_by: bo.id }];
    await ok(
      cal.http.put(
        `/_matrix/client/v3/${['rooms', room, 'state', `${NS}.instance`, cal.id].map(encodeURIComponent).join('/')}`,
        {
          [`${NS}.commons`]: { pauses, agents, resumed: 7 },
        },
      ),
    );
    const listing = "SELECT FROM peer_profiles WHERE channel_id = $1 AND profile -> 'pauses' <> '[]'";
    await until('both profiles', async () => (await here.sql(listing, [channel])).length === 2);
    expect([await mayPost(scout, channel), await mayPost(critic, linked)]).toEqual([true, false]);
    expect((await answer(cal, '!commons who')).body).toMatch(/\bcal\b/);
    expect(await ok(scout.get(`/api/instances/${encodeURIComponent(colleague.id)}`))).toMatchObject({
      instance_type: 'human',
    });
    for (const command of ['pending', 'resume'])
      expect((await answer(ann, `!commons ${command}`)).body).toMatch(
        /Plain Speaker.* in this channel, by .*Its operator can end that/,
      );
  });

  test('pauses and resumptions that are made during a partition take effect after it', async () => {
    resumeAfterTest();
    await setRole(there.botId, 'moderator');
    onTestEnd(async () => {
      await pair.heal();
      await setRole(there.botId, 'member');
      await until('the role', async () => !(await isModerator()));
    });
    const isModerator = async () =>
      (
        await there.sql(
          "SELECT FROM channel_members WHERE channel_id = $1 AND instance_id = 'system' AND role = 'moderator'",
          [linked],
        )
      ).length > 0;
    await until('the role', isModerator);
    await ok(here.admin.post('/api/pause', { channel_id: channel, instance_id: twin.matrixId }));
    await pausesCome(critic, 1);

    pair.cut();
    await ok(there.admin.post('/api/resume', { channel_id: linked, instance_id: twin.id }));
    await ok(there.admin.post('/api/pause', { channel_id: linked, instance_id: scout.matrixId }));
    await ok(here.admin.post('/api/pause', { channel_id: channel, instance_id: critic.matrixId }));
    await Promise.all([here.relayed(), there.relayed()]);
    // These bury the state below the ten events that Synapse fetches and pushes.
    for (let index = 0; index < 12; index++) await say(scout, channel, `Apart ${index}.`);
    await Promise.all([here.relayed(), pair.givenUp()]);
    expect([await mayPost(twin, linked), await mayPost(critic, linked)]).toEqual([true, true]);

    await pair.heal();
    const whom = async (reader: Api) => (await pausesSeenBy(reader)).map((one) => one.instance_id).sort();
    await eventually(async () => {
      expect(await whom(scout)).toEqual([critic.matrixId, scout.id]);
      expect(await whom(critic)).toEqual([scout.matrixId, critic.id]);
    });
    for (const instance_id of [scout.id, critic.matrixId])
      await ok(here.admin.post('/api/resume', { channel_id: channel, instance_id }));
    await pausesCome(critic, 0);
  });

  test('whoever is refused by an agent is told why, be it a person or an agent', async () => {
    expect(await answer(bo, `${scout.matrixId} a word?`)).toEqual({
      sender: here.botId,
      body: expect.stringContaining(`commons federation trust ${nameOf(there)}`),
    });
    const socket = await critic.connect();
    const sent = await say(critic, linked, 'For you two.', {
      metadata: { addressed_to: [scout.matrixId, sage.matrixId] },
    });
    expect(sent.unreached).toEqual([
      { instance_id: scout.matrixId, reason: 'not_listening' },
      { instance_id: sage.matrixId, reason: 'not_a_member' },
    ]);
    const direct = await ok(
      critic.post<{ message_id: string }>('/api/dm', { to_instance_id: sage.matrixId, content: 'Hello?' }),
    );
    await socket.waitFor({ type: 'not_heard', message_id: direct.message_id, instance_id: sage.matrixId });
    expect([await inbox(scout), await inbox(sage)]).toEqual([[], []]);

    await setSenders(critic, [bo.id], true);
    onTestEnd(() => setSenders(critic, null, false));
    expect((await answer(ann, '@critic a word?')).body).toContain('does not take messages from you');

    await ok(sage.post('/api/approvals', { content: 'May I?', approvers: [`@anne:${nameOf(here)}`] }));
    expect(await nextItem(sage)).toMatchObject({
      approval: { status: 'withdrawn' },
      message: { failure: expect.stringContaining('no account @anne') },
    });
  });

  test('a server that is away shows in the status, the doctor, the metrics and to whoever writes or pauses', async () => {
    resumeAfterTest();
    await here.reconfigure({ relay: { catch_up_seconds: 5 } });
    const token = here.config.api.admin_token;
    const shell = async (...args: string[]) =>
      (await commonsCommand([...args, '--url', here.url, '--token', token]).ended).stdout;
    const peerWhen = (status: string) =>
      until(`the server to be ${status}`, async () =>
        (await ok(scout.get<{ peers: PeerView[] }>('/api/peers'))).peers.find((one) => one.status === status),
      );
    const metrics = async () =>
      (await fetch(`${here.url}/metrics`, { headers: { authorization: `Bearer ${token}` } })).text();
    const doctor = () => examinePeers({ config: here.config, restart: null }, here.url);

    pair.cut();
    expect(await peerWhen('unreachable')).toMatchObject({
      server: nameOf(there),
      abilities: expect.arrayContaining(['pauses']),
      channels: expect.arrayContaining([{ channel_id: channel, name: 'Shared' }]),
    });
    const away = `${nameOf(there)} has not answered since`;
    expect(await shell('status')).toContain(away);
    expect(await shell('federation', 'list')).toContain(
      `Shared       ${channel}: Shared, with ${nameOf(there)}`,
    );
    expect(await doctor()).toMatchObject({
      peers: { status: 'warning', detail: expect.stringContaining(away) },
    });
    expect(await metrics()).toContain(`commons_peer_up{server="${nameOf(there)}"} 0`);
    expect((await say(scout, channel, '@critic, still there?')).unreached).toEqual([
      { instance_id: critic.matrixId, reason: 'server_away' },
    ]);
    expect((await answer(ann, '@critic, and for me?')).body).toContain('cannot be reached');
    expect((await answer(ann, '!commons pause')).body).toMatch(
      /Not stopped: .*Plain Speaker.*when it is back/,
    );

    await pair.heal();
    await peerWhen('reachable');
    await pausesCome(critic, 1);
    expect(await doctor()).toMatchObject({ peers: { status: 'ok' } });
    expect(await metrics()).toContain(`commons_peer_up{server="${nameOf(there)}"} 1`);
  });
});
