import { expect, test } from '@jest/globals';
import { Client, type Handler } from '../../../client/index.ts';
import { EVENT } from '../../../src/features/patterns/events.ts';
import { run } from '../../operations/recovery/picture.ts';
import { type Api, eventually, ok, onTestEnd, until } from '../../support/index.ts';
import { signIn } from '../../support/sign-in.ts';
import {
  bringIn,
  eventOf,
  history,
  patternOf,
  propose,
  type Proposed,
  refusal,
  say,
} from '../../support/message-steps.ts';
import { ABOUT_MONEY, ada, aside, commons, lead, namesOf, newTeam, replyTo, search } from './team.ts';

const mark = (who: Api, { pattern_id }: Proposed, mark: string) =>
  who.post(`/api/patterns/${pattern_id}/mark`, { mark });

const hasMarks = (proposal: Proposed, helped_by: string[], misled_by: string[]) =>
  eventually(async () => {
    expect(await patternOf(lead, proposal)).toMatchObject({ helped_by, misled_by });
  });

function serve({ token }: { token: string }, handler: Handler): void {
  const stop = new AbortController();
  const serving = new Client({ url: commons.url, token }).serve(handler, { signal: stop.signal });
  onTestEnd(() => {
    stop.abort();
    return serving;
  });
}

export function markTests(): void {
  test('an answer names the pattern that it used, not one that it was only offered, and a click marks it', async () => {
    const { helper, channel, learn, withAda } = await newTeam();
    const money = await learn('Money in integers');
    const room_id = await withAda();
    serve(helper, async function* ({ message, patterns }): AsyncGenerator<string> {
      if (message.content.includes('again')) {
        yield `I ignored ${patterns.length}.`;
        return;
      }
      yield 'Count in cents.';
      await until(
        'the first piece',
        async () => (await history(lead, channel, `from=${helper.id}`)).length > 0,
      );
      yield* ['\n\nPatterns ', 'used: 1'];
    });

    await ada.say(room_id, `@${helper.id} ${ABOUT_MONEY}`);
    const body = /^Count in cents\.\n\n📚 Used the team's pattern \*\*Money in integers\*\*$/;
    await ada.waitFor({ room_id, content: { 'm.new_content': { body } } });
    const chip = await ada.waitFor({ room_id, content: { 'm.relates_to': { key: '👎 misled' } } });
    const { event_id } = chip.content['m.relates_to'] as { event_id: string };
    await hasMarks(money, [], []);

    await ada.react(room_id, event_id, '👍 helped');
    await hasMarks(money, [ada.id], []);
    const second = await ada.react(room_id, event_id, '👎 misled');
    await hasMarks(money, [], [ada.id]);
    await ada.client.redactEvent(room_id, second);
    await hasMarks(money, [ada.id], []);

    await ada.say(room_id, `@${helper.id} again, ${ABOUT_MONEY}`);
    await ada.waitFor({ room_id, content: { body: /^I ignored 1\./ } });
    await commons.relayed();
    expect((await history(lead, channel, `from=${helper.id}`)).at(-1)?.metadata).not.toHaveProperty(
      'patterns_used',
    );
  });

  test('an answer names no pattern that a reader may not read, and several are told apart by number', async () => {
    const secret = await (await newTeam()).learn('Cap the heap');
    const { channel, learn, withAda } = await newTeam();
    const [money, jitter] = [await learn('Money in integers'), await learn('Back off with jitter')];
    const open = await propose(lead, channel, 'Still open');
    const room = await withAda();
    const patterns_used = [money, jitter, secret, open, { pattern_id: 7 }].map((one) => one.pattern_id);
    const event_id = await eventOf(lead, await say(lead, channel, 'Done.', { metadata: { patterns_used } }));
    expect((await ada.waitFor({ event_id })).content.body).toBe(
      "Done.\n\n📚 Used the team's patterns #1 **Money in integers**, #2 **Back off with jitter**",
    );

    await ada.react(room, event_id, '👎 #2 misled');
    await hasMarks(jitter, [], [ada.id]);
    await ada.react(room, event_id, '👍 #3 helped');
    await aside(room, /not counted\. Say which/);
    await ada.say(room, '!commons helped 1', replyTo(event_id));
    await aside(room, /\*\*Money in integers\*\*: helped 1, misled 0/);
    await ada.say(room, '!commons helped back off with JITTER');
    await hasMarks(jitter, [ada.id], []);
    await hasMarks(secret, [], []);
  });

  test("a task's result names the patterns that its steps used, so that the asker can mark them", async () => {
    const { helper, learn, withAda } = await newTeam();
    const money = await learn('Money in integers');
    const room_id = await withAda();
    serve(helper, (_, work) => {
      work.annotate({ patterns_used: [money.pattern_id] });
      return 'Count in cents.';
    });
    await ada.say(room_id, `!commons task ${helper.id}: ${ABOUT_MONEY}`);
    const { event_id, content } = await ada.waitFor({ room_id, content: { body: /Your task has ended/ } });
    expect(content.body).toMatch(/Count in cents\.\n\n📚 Used the team's pattern \*\*Money in integers\*\*$/);
    await ada.waitFor({ room_id, content: { 'm.relates_to': { event_id, key: '👍 helped' } } });
    await ada.react(room_id, event_id, '👍 helped');
    await hasMarks(money, [ada.id], []);
    await ada.say(room_id, '!commons misled, we use decimals now', replyTo(event_id));
    await hasMarks(money, [], [ada.id]);
  });

  test('a command can name a pattern whose name has a colon', async () => {
    const { channel, learn } = await newTeam();
    await learn('Staging', 'It is reset each night.');
    const port = await learn('Staging: port', 'It listens on 7431.');
    const room = await bringIn(lead, channel, ada, 'moderator');
    await ada.say(room, '!commons revise Staging: port: It listens on: 7432.');
    await ada.say(room, '!commons withdraw Staging: port');
    await aside(room, /is withdrawn/);
    expect((await search(lead, `channel_id=${channel}&status=withdrawn`)).patterns).toMatchObject([
      { supersedes: port.pattern_id, description: 'It listens on: 7432.', closed_reason: null },
    ]);
    await ada.say(room, '!commons retire staging: Port: It has moved.');
    await eventually(async () => {
      expect(await patternOf(lead, port)).toMatchObject({
        status: 'retired',
        closed_reason: 'It has moved.',
      });
    });
  });

  test('a member counts once, and the library ranks by the marks', async () => {
    const { helper, channel, learn } = await newTeam();
    const [heap, money] = [await learn('Cap the heap'), await learn('Money in integers')];
    const jitter = await learn('Back off with jitter');
    await Promise.all([1, 2, 3].map(() => ok(mark(helper, heap, 'helped'))));

    await ok(mark(helper, jitter, 'misled'));
    expect(await mark(lead, heap, 'helped')).toMatchObject(refusal(403, 'forbidden', /You proposed/));
    expect(await mark(helper, await propose(lead, channel, 'Open'), 'helped')).toMatchObject(
      refusal(409, 'conflict'),
    );

    const ranked = `channel_id=${channel}&status=promoted&sort=helpful&page_size=2`;
    const first = await ok(lead.get<{ pagination: { next_cursor: string } }>(`/api/patterns?${ranked}`));
    expect(first).toMatchObject({
      patterns: [{ name: 'Cap the heap', helped_count: 1 }, { pattern_id: money.pattern_id }],
    });
    expect(namesOf(await search(lead, `${ranked}&cursor=${first.pagination.next_cursor}`))).toEqual([
      'Back off with jitter',
    ]);
    await ok(mark(helper, heap, 'none'));
    await hasMarks(heap, [], []);
  });

  test('a pattern that keeps misleading is put up for review, and is not recalled until it is kept', async () => {
    const { helper, channel, learn, ask } = await newTeam();
    const money = await learn('Money in integers');
    const room = await bringIn(lead, channel, ada, 'moderator');
    await ok(mark(helper, money, 'misled'));
    expect(namesOf(await ask(ABOUT_MONEY))).toEqual(['Money in integers']);
    for (const given of ['misled', 'none', 'misled']) await ok(mark(lead, money, given));

    expect((await ask(ABOUT_MONEY)).patterns).toEqual([]);
    const notices = (await history(lead, channel)).filter(({ content }) => content.includes('up for review'));
    expect(notices).toHaveLength(1);
    await ada.say(room, '!commons pending');
    await aside(room, /up for review.*Money in integers\*\*: helped 0, misled 2/s);
    expect(await helper.post(`/api/patterns/${money.pattern_id}/keep`, {})).toMatchObject(
      refusal(403, 'forbidden'),
    );

    await ada.say(room, '!commons keep Money in integers');
    await hasMarks(money, [], []);
    expect(namesOf(await ask(ABOUT_MONEY))).toEqual(['Money in integers']);
    await ada.say(room, '!commons retire Money in integers: We use decimals now.');
    await until('its retirement', async () => (await patternOf(lead, money)).status === 'retired');
  });

  test("marks and evidence survive a rebuild, are in a person's export, and go with their erasure", async () => {
    const { helper, channel, learn } = await newTeam();
    const bob = await commons.person('bob');
    const room = await bringIn(lead, channel, bob);
    const evidence_ids = [(await say(helper, channel, 'It was killed again.')).message_id];
    const [heap, money] = [
      await learn('Cap the heap', undefined, { evidence_ids }),
      await learn('Money in integers'),
    ];
    const asBob = await signIn(commons, bob);
    await ok(mark(helper, heap, 'helped'));
    for (const one of [heap, money]) await ok(mark(asBob, one, 'misled'));
    await commons.relayed();
    await ok(mark(asBob, money, 'none'));
    await ok(lead.delete(`/api/messages/${heap.message_id}`));
    await commons.relayed();

    commons.restoreAfterTest();
    await commons.service.stop();
    expect(await run(commons, 'rebuild', '--replace', '--discard-unrelayed').ended).toMatchObject({
      code: 0,
    });
    await commons.service.start();
    expect(await patternOf(lead, heap)).toMatchObject({
      helped_by: [helper.id],
      misled_by: [bob.id],
      evidence_ids,
    });
    expect(await ok(commons.admin.get(`/api/instances/${bob.id}/export`))).toMatchObject({
      pattern_marks: [{ pattern_id: heap.pattern_id, mark: 'misled' }],
    });

    await ok(commons.admin.post(`/api/instances/${bob.id}/erasure`, {}));
    await hasMarks(heap, [helper.id], []);
    await eventually(async () => {
      const events = JSON.stringify(
        (await bob.history(room, { type: EVENT.pattern })).map((one) => one.content),
      );
      expect(events).toContain(helper.matrixId);
      expect(events).not.toMatch(/misled_by/);
    });
  });
}
