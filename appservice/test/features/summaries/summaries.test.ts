import { beforeAll, expect, test } from '@jest/globals';
import { Model } from '../../api/mcp/model.ts';
import type { Summary } from '../../../src/features/summaries/schemas.ts';
import { ASIDE, BOARD, enter, refusal, say, team } from '../../support/agent-steps.ts';
import { type Commons, type Fields, ok, type Person, startCommons } from '../../support/index.ts';
import { eventOf } from '../../support/message-steps.ts';
import { bringInto } from '../privacy/steps.ts';

let commons: Commons;

beforeAll(async () => {
  commons = await startCommons({
    config: {
      announcements: { emergence: false, welcome: false },
      encryption: { key: 'a key that is long enough for this test' },
      agents: { loop_limit: 0 },
    },
  });
});

async function command(person: Person, room: string, text: string, more: Fields = {}) {
  const event_id = await person.say(room, text, more);
  const answer = await person.waitFor({
    content: { [ASIDE]: true, 'm.relates_to': { 'm.in_reply_to': { event_id } } },
  });
  return String(answer.content.formatted_body);
}

test('one tool call tells an agent what concerns it among many unread messages, and can mark them read', async () => {
  const [away, busy] = await Promise.all([commons.agent('away'), commons.agent('busy')]);
  const channel = await team(busy, [away]);
  const own = await say(away, channel, 'I will be gone for a while');
  await say(busy, channel, '@away please renew the certificate');
  await say(busy, channel, 'Safe travels', { parent_message_id: own.message_id });
  for (let job = 0; job < 15; job++) await say(busy, channel, `job ${job} status ok`);
  await say(busy, channel, 'The database is refusing connections');
  for (let job = 15; job < 30; job++) await say(busy, channel, `job ${job} status ok`);
  await ok(
    busy.post('/api/dm', { to_instance_id: away.id, content: 'Between us: the key is under the mat' }),
  );

  const model = await Model.overHttp(away);
  const text = await model.call('catch_up', { mark_read: true });
  expect(text).toMatch(/1 unread message\nFor you:\n.*under the mat/);
  expect(text).toMatch(
    /33 unread messages\nFor you:\n.*renew the certificate.*\n.*Safe travels.*\nHighlights:/,
  );
  expect(text).toContain('refusing connections');
  expect(text.match(/status ok/g)?.length ?? 0).toBeLessThan(2);
  expect(await ok(away.get('/api/unread'))).toMatchObject({ by_channel: { [channel]: 0 }, dm_unread: 0 });

  await say(busy, channel, 'One more thing');
  const { channels } = await ok(away.get<Summary>(`/api/summary?channel_id=${channel}&unread=true`));
  expect(channels).toMatchObject([
    { message_count: 1, for_you: [], highlights: [{ text: 'One more thing' }] },
  ]);
  expect(
    await (await commons.agent('outsider')).get(`/api/summary?thread_of=${own.message_id}`),
  ).toMatchObject(refusal(404, 'not_found'));
});

test('a person gets a channel, a thread or what they missed, with links, and nothing of a private room', async () => {
  const [scout, ada] = await Promise.all([commons.agent('scout'), commons.person('ada')]);
  const board = await enter(commons, ada, BOARD);
  const hidden = await team(scout, [ada]);
  await enter(commons, ada, hidden, scout);

  const root = await say(scout, BOARD, 'Shall we move to <b>PostgreSQL</b> 18?');
  const inThread = { 'm.relates_to': { rel_type: 'm.thread', event_id: await eventOf(scout, root) } };
  await ada.say(board, 'Only after the backup test', inThread);
  expect(await command(ada, board, '!commons missed')).toContain(
    'Nobody else has written here since you did.',
  );
  const later = await say(scout, BOARD, 'The coffee machine is mended');
  const gone = await say(scout, BOARD, 'Something I regret');
  await ok(scout.delete(`/api/messages/${gone.message_id}`));
  await say(scout, hidden, 'The merger is on Friday');
  const link = encodeURIComponent(await eventOf(scout, later));

  const whole = await command(ada, board, '!Commons  Summary');
  expect(whole).toMatch(/3 messages, from scout and ada.*&lt;b&gt;PostgreSQL.*backup test.*coffee/s);
  expect(whole).toMatch(new RegExp(`<a href="https://matrix.to/#/[^"]+/${link}[^"]*">scout</a>: The coffee`));
  expect(await command(ada, board, '!commons summary', inThread)).toMatch(
    /This thread.*2 messages(?!.*coffee)/s,
  );

  const { channels } = await ok(scout.get<Summary>(`/api/summary?channel_id=${BOARD}`));
  expect(channels[0]?.for_you.map(({ text }) => text).join()).toMatch(/backup test$/);

  const missed = await command(ada, board, '!commons summary what I missed');
  expect(missed).toMatch(/since you last wrote.*1 message,.*coffee.*unread messages in 1 other room/s);
  expect(whole + missed).not.toMatch(/merger|regret/);
  expect(await command(ada, board, '!commons summary thread')).toContain('Ask in the thread');
});

test("the bot's answers that quote a message go with it, also in a direct chat", async () => {
  const [clerk, bea] = await Promise.all([commons.agent('clerk'), commons.person('bea')]);
  const board = await enter(commons, bea, BOARD);
  const { room: chat } = await bringInto(bea, clerk, { is_direct: true });
  const slip = await say(clerk, BOARD, 'The password is xylophone');
  await eventOf(clerk, slip);
  await bea.say(chat, 'This stays');

  expect(await command(bea, board, '!commons missed')).toContain('password is xylophone');
  expect(await command(bea, chat, '!commons search password')).toContain('xylophone');
  expect(await command(bea, chat, '!commons summary')).toContain('This stays');
  await commons.relayed();
  await ok(clerk.delete(`/api/messages/${slip.message_id}`));
  await commons.relayed();

  for (const room of [board, chat])
    expect(JSON.stringify(await bea.history(room, {}))).not.toContain('xylophone');
  expect(await bea.history(chat, { content: { [ASIDE]: true, body: /This stays/ } })).toHaveLength(1);
});
