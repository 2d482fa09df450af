// A room that is shared with a Commons of the first release, which takes no pauses and no commands.
import { expect, test } from '@jest/globals';
import { post } from '../../support/agent-steps.ts';
import { ok, until } from '../../support/index.ts';
import { membersOf } from '../../support/message-steps.ts';
import { link, openChannel } from '../../support/pair.ts';
import { withOldRelease } from './old-release.ts';
import { bothReachable, here, pair, rover, scout } from './servers.ts';

test('a pause stops the agents of the new release, and its answer names the one on the old release', async () => {
  const old = await withOldRelease();
  const { channel_id, room_alias } = await openChannel(pair, scout, []);
  const [linked, ida] = await Promise.all([
    link(pair, room_alias, [rover]),
    here.person('ida'),
    old.link(room_alias),
  ]);
  const room = await ida.join(String(room_alias));
  await until('everyone, and the profile of the new release', async () => {
    const members = await membersOf(scout, channel_id);
    const profiles = await here.sql('SELECT FROM peer_profiles WHERE channel_id = $1', [channel_id]);
    return profiles.length > 0 && [ida.id, rover.matrixId, old.elderId].every((id) => members[id] === 'join');
  });
  await ok(
    scout.patch(`/api/channels/${channel_id}/members/${encodeURIComponent(ida.id)}`, { role: 'moderator' }),
  );
  await bothReachable();
  const answer = async (command: string) => {
    const event_id = await ida.say(room, `!commons ${command}`);
    return (await ida.waitFor({ content: { 'm.relates_to': { 'm.in_reply_to': { event_id } } } })).content
      .body;
  };

  expect(await answer('who')).toContain('elder');
  expect(await answer('dm elder')).toContain('runs an earlier release');
  expect(await answer('pause elder')).toContain('elder cannot be paused from here');
  expect(await answer('pause')).toContain('Not stopped: **elder**, because');
  expect(await ok(here.admin.post('/api/pause', { channel_id }))).toMatchObject({
    not_stopped: [{ instance_id: old.elderId, reason: 'unsupported' }],
  });
  await until('the new release to obey', async () => (await post(rover, linked, 'At work.')).status === 429);
  await ok(here.admin.post('/api/resume', { channel_id }));
  await until('the pause to end', async () => (await post(rover, linked, 'At work.')).status < 300);
});
