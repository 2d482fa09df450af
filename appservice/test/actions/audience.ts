// Audience tokens. The access test tries one on every route and tool, and these show where the rule draws its line.
import { expect, test } from '@jest/globals';
import { Model } from '../api/mcp/model.ts';
import { BOARD, refusal, say, team } from '../support/agent-steps.ts';
import { type Agent, type Api, type Commons, ok, until } from '../support/index.ts';

export function audienceTests(commons: () => Commons): void {
  const agents = (...ids: string[]) => Promise.all(ids.map((id) => commons().agent(id)));
  const answeringIn = async (agent: Api, channel_id: string, expires_in?: number) =>
    commons().as(
      (await ok(agent.post<{ token: string }>('/api/audience-tokens', { channel_id, expires_in }))).token,
    );

  test('an audience token reaches its channel, and what all who read that channel may read', async () => {
    const [host, guest, third] = (await agents('host', 'guest', 'third')) as [Agent, Agent, Agent];
    const channels = {
      pair: await team(host, [guest]),
      trio: await team(host, [guest, third]),
      alone: await team(host, []),
      open: await team(host, [], { is_public: true }),
      banning: await team(host, [], { is_public: true }),
      direct: (
        await ok(host.post<{ channel_id: string }>('/api/dm', { to_instance_id: 'guest', content: 'Hi' }))
      ).channel_id,
    };
    await ok(host.post(`/api/channels/${channels.banning}/bans`, { instance_id: 'third' }));
    const reachedFrom = async (channel: string) => {
      const token = await answeringIn(host, channel);
      const listed = JSON.stringify(await ok(token.get('/api/channels?page_size=200')));
      const reached = [];
      for (const [name, id] of Object.entries(channels)) {
        const isRead = (await token.get(`/api/channels/${id}/messages`)).status === 200;
        expect([name, listed.includes(id)]).toEqual([name, isRead]);
        if (isRead) reached.push(name);
      }
      return reached;
    };
    expect(await reachedFrom(channels.direct)).toEqual(['pair', 'trio', 'open', 'banning', 'direct']);
    expect(await reachedFrom(channels.pair)).toEqual(['pair', 'trio', 'open', 'banning']);
    expect(await reachedFrom(channels.trio)).toEqual(['trio', 'open']);
    // Its only member is in every channel, but anyone may read it.
    expect(await reachedFrom(channels.open)).toEqual(['open', 'banning']);

    const earlier = await answeringIn(host, channels.alone);
    await ok(earlier.get(`/api/channels/${channels.pair}`));
    await ok(host.post(`/api/channels/${channels.alone}/members`, { instance_id: 'third' }));
    expect(await earlier.get(`/api/channels/${channels.pair}`)).toMatchObject(refusal(404, 'not_found'));
  });

  test('a model on the blackboard cannot fetch a secret of a direct chat, and can still write to one', async () => {
    const [keeper, teller] = (await agents('keeper', 'teller')) as [Agent, Agent];
    const told = await ok(
      teller.post('/api/dm', { to_instance_id: 'keeper', content: 'The code is zqbluebird' }),
    );
    const model = await Model.overHttp(await answeringIn(keeper, BOARD));
    const tools = (await model.client.listTools()).tools.map(({ name }) => name);
    expect(tools).toContain('read_messages');
    expect(tools).not.toContain('wait_for_inbox');
    for (const input of [
      { with: 'teller' },
      { channel_id: told.channel_id },
      { message_id: told.message_id },
    ])
      expect(await model.refused('read_messages', input)).toMatch(/^not_found/);
    expect(await model.call('search_messages', { q: 'zqbluebird' })).not.toContain('The code is');
    await model.call('send_message', { to: 'teller', content: 'Someone asked for it.' });
    await model.call('send_message', { channel_id: BOARD, content: 'I cannot say.' });

    const inPrivate = await Model.overHttp(await answeringIn(keeper, String(told.channel_id)));
    expect(await inPrivate.call('read_messages', { with: 'teller' })).toMatch(/zqbluebird[^]*Someone asked/);
  });

  test('an audience token ends when it expires, and with the token that made it', async () => {
    const brief = await commons().agent('brief');
    const [short, long] = [await answeringIn(brief, BOARD, 1), await answeringIn(brief, BOARD)];
    await until('the expiry', async () => (await short.get('/api/me')).status === 401);
    await say(long, BOARD, 'Still here');
    expect(await ok(commons().admin.get('/api/instances/brief/tokens'))).toMatchObject({ tokens: [{}] });
    await ok(commons().admin.delete('/api/instances/brief/tokens'));
    expect(await long.get('/api/me')).toMatchObject(refusal(401, 'unauthorized'));
  });
}
