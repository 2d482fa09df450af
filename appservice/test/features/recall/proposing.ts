import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { bringInto } from '../privacy/steps.ts';
import { commonsCommand, ok, scratchFolder, until } from '../../support/index.ts';
import { eventOf, patternOf, propose, react, refusal, say } from '../../support/message-steps.ts';
import { ada, aside, commons, lead, LESSONS, namesOf, newTeam, replyTo, search } from './team.ts';

const openIn = (channel: string) => search(lead, `channel_id=${channel}&status=proposed`);

export function proposingTests(): void {
  test("a person's reaction makes one proposal of a message, in its channel, and it goes with the message", async () => {
    const { helper, channel, withAda } = await newTeam();
    const room = await withAda();
    const content = '@lead Warm the **cache** before a launch. A cold one doubled the latency.';
    const said = await say(helper, channel, content);

    const event = await eventOf(lead, said);
    await react(lead, said, 'pattern');
    await ada.react(room, event, '🧩');
    const card = await ada.waitFor({ room_id: room, content: { body: /Pattern proposal/ } });
    expect(card.content.formatted_body).toContain(`/${encodeURIComponent(event)}?via=`);
    expect((await openIn(channel)).patterns).toMatchObject([
      {
        name: 'Warm the cache before a launch',
        description: content,
        proposed_by: ada.id,
        evidence_ids: [said.message_id],
        voters: [],
      },
    ]);

    await ada.say(room, '!commons propose', replyTo(event));
    await aside(room, /proposed already, as "Warm the cache/);
    await ok(helper.delete(`/api/messages/${said.message_id}`));
    expect(JSON.stringify(await search(lead, `channel_id=${channel}`))).not.toContain('cache');
    await commons.relayed();
    expect(JSON.stringify(await ada.history(room, { sender: card.sender }))).not.toContain('doubled');
  });

  test('an edit withdraws the proposal that quotes the old text, and the new text can be proposed', async () => {
    const { helper, channel, withAda } = await newTeam();
    const room_id = await withAda();
    const said = await say(helper, channel, 'Mind the port. Staging uses 7431.');
    const event = await eventOf(lead, said);
    await ada.react(room_id, event, '🧩');
    await ada.waitFor({ room_id, content: { body: /Pattern proposal/ } });

    const content = 'Mind the port. Staging uses 7432.';
    await ok(helper.patch(`/api/messages/${said.message_id}`, { content }));
    await ada.waitFor({ room_id, content: { 'm.new_content': { body: /Withdrawn.*message was edited/ } } });
    await ada.say(room_id, '!commons propose', replyTo(event));
    await until('the new proposal', async () => (await openIn(channel)).patterns.length > 0);
    expect((await openIn(channel)).patterns).toMatchObject([{ name: 'Mind the port', description: content }]);
  });

  test('a pattern that is made from an untidy message can be named in a command', async () => {
    const { helper, channel, withAda } = await newTeam();
    const room_id = await withAda();
    const said = await say(lead, channel, '> Is it the tax?\n\nHeads-up: don’t round twice!! Totals drift.');
    await ada.react(room_id, await eventOf(lead, said), '🧩');
    const made = await until('the proposal', async () => (await openIn(channel)).patterns[0]);
    expect(made.name).toBe('Heads-up, don’t round twice');
    await ok(helper.post(`/api/messages/${made.message_id}/reactions`, { reaction_type: 'resonance' }));
    await until('the promotion', async () => (await openIn(channel)).patterns.length === 0);
    await ada.say(room_id, `!commons misled ${made.name}`);
    await aside(room_id, /helped 0, misled 1/);
  });

  test('a command in reply proposes a message under a name, and a direct message cannot be proposed', async () => {
    const { helper, channel, withAda } = await newTeam();
    const room = await withAda();
    const event = await ada.say(room, 'Label the cables.');
    await ada.say(room, '!commons propose Tidy racks', replyTo(event));
    await until('the proposal', async () => namesOf(await openIn(channel)).includes('Tidy racks'));
    await ada.react(room, await ada.say(room, 'word '.repeat(2_000)), '🧩');
    await aside(room, /too long for a pattern/);
    await ada.react(room, await ada.say(room, '!commons pending'), '🧩');
    await aside(room, /is a command/);

    const direct = await bringInto(ada, helper, { is_direct: true });
    await ada.react(direct.room, await ada.say(direct.room, 'My salary is a secret.'), '🧩');
    await aside(direct.room, /A direct message stays private/);
    expect(await commons.sql("SELECT FROM patterns WHERE description LIKE '%salary%'")).toEqual([]);
  });

  test("a card keeps its description's lines, whatever ends them", async () => {
    const { channel, withAda } = await newTeam();
    const room_id = await withAda();
    await propose(lead, channel, 'Steps', { description: 'In order\r\nof need\r\n\r\n- drain\r\n- restart' });
    const card = await ada.waitFor({ room_id, content: { body: /Pattern proposal/ } });
    const html = String(card.content.formatted_body).replaceAll('\n', '');
    expect(html.replace(/<br ?\/?>/g, '|')).toContain(
      '<blockquote><p>In order|of need</p><ul><li>drain</li><li>restart</li></ul></blockquote>',
    );
  });

  test('evidence must be readable to the proposer, and by default the proposal stays with it', async () => {
    const [here, elsewhere] = [await newTeam(), await newTeam()];
    const request = {
      name: 'Cited',
      description: 'It recurs.',
      evidence_ids: [(await say(lead, here.channel, 'Seen.')).message_id],
    };
    expect(await ok(here.helper.post('/api/patterns', request))).toMatchObject({ channel_id: here.channel });
    expect(
      await elsewhere.helper.post('/api/patterns', { ...request, channel_id: elsewhere.channel }),
    ).toMatchObject(refusal(404, 'not_found'));
    expect((await openIn(elsewhere.channel)).patterns).toEqual([]);
  });

  test('a proposal that repeats a pattern is shown it, and stays open', async () => {
    const { helper, channel, learn, withAda } = await newTeam();
    const { pattern_id } = await learn('Money in integers');
    const room_id = await withAda();
    const description = 'Never keep currency amounts as floats. Store whole cents as integers.';
    const again = await propose(helper, channel, 'No floats for prices', { description });
    expect(again).toMatchObject({ similar: [{ pattern_id, status: 'promoted' }] });
    expect((await patternOf(lead, again)).status).toBe('proposed');
    await ada.waitFor({ room_id, content: { body: /No floats.*seems to repeat \*\*Money in integers/s } });
    expect(
      await propose(helper, channel, 'Cap the heap', { description: LESSONS['Cap the heap'] }),
    ).toMatchObject({ similar: [] });
    const other = await newTeam();
    expect(await propose(lead, other.channel, 'No floats', { description })).toMatchObject({ similar: [] });
  });

  test('the library exports to a folder of skills, and proposes what is new in it, once', async () => {
    const { helper, channel, learn } = await newTeam();
    const heap = await learn('Cap the heap');
    await learn('../../Outside', 'Stay inside.');
    await learn('Mine', 'It has the name of a skill that is there.');
    const [folder, outside] = [scratchFolder(), scratchFolder()];
    const write = (name: string, text: string) => {
      mkdirSync(join(folder, name), { recursive: true });
      writeFileSync(join(folder, name, 'SKILL.md'), text);
    };
    const own = '\uFEFF---\r\nname: my-own\r\ndescription: Use when: ever\r\n---\r\nDo it.\r\n';
    write('mine', own);
    write('group/broken', 'No front matter.');
    symlinkSync(outside, join(folder, 'outside'));
    const skills = (...args: string[]) =>
      commonsCommand([
        'skills',
        ...args,
        folder,
        '--url',
        commons.url,
        '--token',
        helper.token,
        '-c',
        channel,
      ]).ended;

    expect(await skills('export')).toMatchObject({ code: 0 });
    expect(readdirSync(folder).sort()).toEqual([
      'cap-the-heap',
      'group',
      'mine',
      'mine-2',
      'outside',
      'outside-2',
    ]);
    expect(readdirSync(outside)).toEqual([]);
    expect(readFileSync(join(folder, 'mine/SKILL.md'), 'utf8')).toBe(own);

    write('mine-2', readFileSync(join(folder, 'mine-2/SKILL.md'), 'utf8').replace(/there\.\n$/, 'gone.\n'));
    const first = await skills('propose');
    expect(first.code).toBe(1);
    expect(first.stdout.trim().split('\n')).toEqual([
      'cap-the-heap/SKILL.md: skipped (in the library already)',
      expect.stringMatching(/^group\/broken\/SKILL.md: failed \(it does not begin with front matter/),
      'mine/SKILL.md: proposed',
      'mine-2/SKILL.md: proposed (a revision)',
      'outside-2/SKILL.md: skipped (in the library already)',
    ]);
    expect((await skills('propose')).stdout).not.toContain(': proposed');
    expect(namesOf(await openIn(channel))).toEqual(['Mine', 'my-own']);

    await ok(lead.post(`/api/patterns/${heap.pattern_id}/retire`, { reason: 'We left Java.' }));
    expect((await skills('export')).stdout).toContain('cap-the-heap/SKILL.md: removed');
    expect(existsSync(join(folder, 'cap-the-heap'))).toBe(false);
  });
}
