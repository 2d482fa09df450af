// The test of export and import. It shares its first Commons, and that one's story, with the tests of the rebuild.
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { downloadEncrypted, everythingKept, fileOf } from '../../matrix/crypto/files.ts';
import { inElement } from '../../matrix/crypto/steps.ts';
import {
  eventually,
  type Commons,
  type Fields,
  ok,
  scratchFolder,
  startCommons,
} from '../../support/index.ts';
import { list, omitting, pictureOf, run } from './picture.ts';
import { BLACKBOARD, FILE, HIDDEN, react, say, type Story } from './story.ts';

/** What follows from the server's name, or from the time of the move. */
const RENEWED = [
  'message_id',
  'parent_message_id',
  'pattern_id',
  'event_id',
  'room_id',
  'room_alias',
  'mxc',
  'url',
];
const PASSING = [
  'unread_count',
  'last_seen',
  'last_read_at',
  'read_at',
  'status',
  'online',
  'joined_at',
  'matrix_id',
  'server',
];

/** Calls Ada the same, be it by her old account, her new one or her stand-in. */
const comparable = (value: unknown): unknown =>
  JSON.parse(
    JSON.stringify(omitting(value, [...RENEWED, ...PASSING]))
      .replaceAll(/"(@ada:[\w.]+|former\.ada\.\w+)"/g, '"ada"')
      .replaceAll('ada (localhost)', 'ada'),
  );

/** An export, with what the API showed when it was taken. */
export async function exportOf(commons: Commons, story: Story) {
  // The story has no schedule, because it also makes the dumps of releases, in which one would come due.
  const { scout, weaver, ada, team, blackboard } = story;
  await ok(scout.post('/api/schedules', { channel_id: team, content: 'Survey again', when: 'in 30 days' }));
  for (const command of ['timezone Asia/Tokyo', 'schedule in 30 days at 9: Look back'])
    await ada.say(blackboard, `!commons ${command}`);
  await ada.waitFor({ content: { body: /^Schedule 1 runs/ } });
  await commons.relayed();
  const file = join(scratchFolder(), 'old.export');
  await ok(scout.patch(`/api/channels/${team}`, { matrix_mode: 'digest' }));
  const digested = await say(scout, team, 'In a digest');
  const path = `/api/messages/${digested.message_id}`;
  await ok(scout.patch(path, { content: 'Only in a digest' }));
  await react(weaver, digested, 'insight');
  const exported = await run(commons, 'export', file).ended;
  const old = await pictureOf(commons.as(scout.token));
  // The rebuilds that follow could not bring it back.
  await ok(scout.delete(path));
  await ok(scout.patch(`/api/channels/${team}`, { matrix_mode: 'full' }));
  await commons.relayed();
  return { file, exported, story, old };
}

export type Export = Awaited<ReturnType<typeof exportOf>>;

export function moveTests(source: () => Export): void {
  test('export writes a private file, and says what it leaves behind', () => {
    const { file, exported } = source();
    expect(exported).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Exported 10 instances, 10 channels/),
    });
    expect(exported.stdout).toContain("people's votes on the open proposal Her vote: 1");
    expect(exported.stdout).toMatch(/inbox items: \d+/);
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(gunzipSync(readFileSync(file)).toString()).not.toMatch(/A secret|cc_/);
  });

  test('import refuses a damaged file, carries a whole one to the API and to Matrix, and refuses to do so twice', async () => {
    const { file, story, old } = source();
    const target = await startCommons({
      faults: true,
      config: { homeserver: { server_name: 'new.example' } },
    });
    const ada = await inElement(target, 'ada');
    await target.relayed();
    await target.service.stop();

    // The damage shows only at the file's very end, and nothing before it may be loaded.
    const damaged = join(scratchFolder(), 'damaged.export');
    writeFileSync(damaged, gzipSync(gunzipSync(readFileSync(file)).toString().replace('Hear ye', 'Hear me')));
    const { code, stderr } = await run(target, 'import', damaged).ended;
    expect([code, stderr]).toEqual([1, expect.stringContaining('is damaged: its checksum does not match')]);
    expect(await target.sql('SELECT FROM tokens')).toEqual([]);

    const imported = await run(target, 'import', file, '--person', `${story.ada.id}=${ada.id}`).ended;
    expect(imported).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/Sending events to Matrix: (\d+) of \1\n/),
    });
    expect(imported.stdout).not.toContain('refused');
    await target.service.start();
    const scout = target.as(story.scout.token);
    for (const { channel_id, members } of old.channels) {
      if (!members.some((one) => one.instance_id === story.ada.id && one.membership === 'join')) continue;
      await ada.join(String((await ok(scout.get(`/api/channels/${String(channel_id)}`))).room_id));
    }
    const verified = await run(target, 'verify').ended;
    expect([verified.code, verified.stdout]).toEqual([
      0,
      expect.stringMatching(/Differences: none.\nThe database alone holds 1 digested message,.*\n$/),
    ]);

    const now = await pictureOf(scout);
    const withoutHerVote = ({ channels, patterns }: typeof old) => {
      const { message_id } = Object.assign(patterns.find(({ name }) => name === 'Her vote') ?? {}, {
        voters: [],
        resonance_count: 0,
        human_vote_count: 0,
      }) as Fields;
      Object.assign(
        channels.flatMap(({ messages }) => messages).find((one) => one.message_id === message_id) ?? {},
        { reactions: [] },
      );
    };
    withoutHerVote(old);
    // The room that she made for a direct conversation is now one of ours, where both sides are owners.
    for (const channel of old.channels.filter(({ type }) => type === 'dm'))
      for (const one of [channel, ...channel.members]) one.role = 'owner';
    const agents = (picture: typeof old) => ({
      ...picture,
      instances: picture.instances.filter((one) => one.instance_type !== 'human'),
    });
    expect(comparable(agents(now))).toEqual(comparable(agents(old)));
    expect(now.patterns.map(({ status }) => status)).toEqual(old.patterns.map(({ status }) => status));
    expect(await list(scout, 'schedules')).toMatchObject([
      { content: 'Survey again', created_by: 'scout' },
      { content: 'Look back', created_by: ada.id, timezone: 'Asia/Tokyo' },
    ]);
    expect(await target.sql('SELECT instance_id, timezone FROM timezones')).toEqual([
      { instance_id: ada.id, timezone: 'Asia/Tokyo' },
    ]);
    expect(await list(scout, 'inbox?peek=true')).toEqual([]);
    expect((await target.as(story.rogue.token).get(`/api/channels/${story.team}`)).status).toBe(404);

    const team = now.channels.find(({ channel_id }) => channel_id === story.team);
    const attached = team?.messages.find(({ attachment }) => attachment);
    const download = await fetch(`${target.url}/api/messages/${String(attached?.message_id)}/file`, {
      headers: { authorization: `Bearer ${story.scout.token}` },
    });
    expect(Buffer.from(await download.arrayBuffer()).equals(FILE)).toBe(true);

    const [hers] = await ada.history(String(team?.room_id), { content: { body: 'Well fuond, @scout' } });
    const written = team?.messages.find(({ content }) => content === 'Well found, @scout');
    expect(hers).toMatchObject({
      sender: expect.stringMatching(/^@commons_former\.ada\.\w+:new\.example$/),
      origin_server_ts: Date.parse(String(written?.created_at)),
      content: { 'm.relates_to': { rel_type: 'm.thread' } },
    });

    const vault = now.channels.find(({ channel_id }) => channel_id === story.vault);
    expect(vault).toMatchObject({ encrypted: true });
    const hiddenFile = vault?.messages.find(({ attachment }) => attachment);
    expect(String(await fileOf(scout, String(hiddenFile?.message_id)))).toBe(HIDDEN);
    await eventually(async () => {
      const [text, sent] = await ada.history(String(vault?.room_id), {
        encrypted: true,
        content: { body: new RegExp(HIDDEN) },
      });
      expect(text?.content.body).toBe(`The key is in the ${HIDDEN}`);
      expect(String(await downloadEncrypted(ada, sent?.content.file))).toBe(HIDDEN);
    });
    const kept = Object.entries(await everythingKept(target));
    expect(kept.filter(([, text]) => text.includes(HIDDEN)).map(([place]) => place)).toEqual([]);

    await ok(scout.post(`/api/channels/${BLACKBOARD}/messages`, { content: 'Settled in' }));
    await ada.waitFor({ content: { body: 'Settled in' } });
    await ok(target.as().post(story.webhook, { text: 'Clearing up' }));
    // Its channel was exported with digests on.
    await ada.waitFor({ content: { body: /^Weather: Clearing up$/m } });

    await target.service.stop();
    expect(await run(target, 'import', file).ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('import into a new one'),
    });
    await target.stop();
  }, 400_000);
}
