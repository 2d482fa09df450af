// Rebuilding both sides of a link, whose room is several pages long.
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import {
  heard,
  history,
  link,
  openChannel,
  patterns,
  patternWhen,
  propose,
  resonate,
  say,
  startPair,
} from '../../support/pair.ts';
import { ok, scratchFolder } from '../../support/index.ts';
import { list, run } from './picture.ts';

test("a linked channel comes back linked, under its id, with its peer's patterns and a long history", async () => {
  const pair = await startPair();
  const { here, there } = pair;
  const [scout, sage, rover] = await Promise.all([
    here.agent('scout'),
    here.agent('sage'),
    there.agent('rover'),
  ]);
  const { channel_id, room_alias } = await openChannel(pair, scout, [sage], {
    pattern_threshold: 1,
    loop_limit: 0,
  });
  const first = await say(scout, channel_id, 'From before the link');
  for (let index = 0; index < 450; index++) await say(scout, channel_id, `Line ${index}`);
  await say(sage, channel_id, 'Pages later', { parent_message_id: first.message_id });
  await resonate(sage, await propose(scout, channel_id, 'Promoted'));
  await here.relayed({ timeoutMs: 600_000 });
  const linked = await link(pair, room_alias, [rover], { channel_id: 'abroad' });
  await propose(scout, channel_id, 'Open');
  await patternWhen(rover, 'Open', () => true);
  await say(rover, linked, 'From abroad');
  await heard(scout, channel_id, 'From abroad');

  for (const [commons, reader, channel] of [
    [there, rover, linked],
    [here, scout, channel_id],
  ] as const) {
    const picture = async () => ({
      messages: await history(reader, channel),
      patterns: await patterns(reader),
      channel: {
        ...(await ok(reader.get(`/api/channels/${channel}`))),
        unread_count: 0,
        loop_limit: null,
        members: null,
      },
      members: (await list(reader, `channels/${channel}/members`))
        .map((one) => `${String(one.instance_id)} ${String(one.role)}`)
        .sort(),
    });
    await commons.relayed();
    const before = await picture();
    expect(await run(commons, 'verify').ended).toMatchObject({ code: 0 });
    await commons.service.stop();
    expect(await run(commons, 'rebuild', '--replace').ended).toMatchObject({ code: 0 });
    await commons.service.start();
    expect(await picture()).toEqual(before);
  }
  const { stdout } = await run(there, 'export', join(scratchFolder(), 'export')).ended;
  expect(stdout).toContain("the channel abroad, which is another server's room");
}, 1_200_000);
