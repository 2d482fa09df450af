// Who is addressed, with the events that Element sends. These tests run on the stack of inbox.test.ts.
import { beforeAll, describe, expect, test } from '@jest/globals';
import type { PatternView } from '../../src/features/patterns/schemas.ts';
import {
  ack,
  ASIDE,
  BOARD,
  enter,
  nextItem,
  post,
  refusal,
  say,
  take,
  team,
} from '../support/agent-steps.ts';
import { correct, pill, type SentEvent, write } from '../support/element-events.ts';
import { type Agent, type Commons, ok, type Person, until } from '../support/index.ts';

export function describeAddressing(setting: () => { commons: Commons; ada: Person; room: string }): void {
  describe('in Element', () => {
    let commons: Commons;
    let ada: Person;
    let board: string;
    let grace: Person;
    let count = 0;

    beforeAll(async () => {
      ({ commons, ada, room: board } = setting());
      grace = await commons.person('grace');
      await enter(commons, grace, BOARD);
    });

    /** It is online, so that nothing is said of its absence. */
    async function agent(instance_name: string): Promise<Agent> {
      const made = await commons.agent(`addressee${++count}`, { instance_name });
      await ok(made.post(`/api/instances/${made.id}/heartbeat`, {}));
      return made;
    }

    const replyTo = ({ event_id }: SentEvent) => ({
      [ASIDE]: true,
      'm.relates_to': { 'm.in_reply_to': { event_id } },
    });

    const noticeOn = async (event: SentEvent, body = /./): Promise<string> =>
      String((await ada.waitFor({ content: { ...replyTo(event), body } })).content.body);

    /** Resolves once the Commons has dealt with all that was sent to a room before. */
    const settled = async (room = board) => noticeOn(await write(ada, room, '!commons help help'));

    async function inboxOf(who: Agent): Promise<string[]> {
      const items = await take(who);
      if (items.length > 0) await ack(who, ...items);
      return items.map((item) => item.message.content);
    }

    async function said(who: Agent, body: string): Promise<SentEvent> {
      await say(who, BOARD, body);
      return ada.waitFor({ sender: who.matrixId, content: { body } });
    }

    async function chatWith(invitee: string): Promise<string> {
      await commons.relayed();
      const { room_id } = await ada.client.createRoom({ is_direct: true, invite: [invitee] });
      await ada.waitFor({ room_id, state_key: invitee, content: { membership: 'join' } });
      return room_id;
    }

    test('the first word of a name reaches its agent, and a shared or mistyped one gets a question', async () => {
      const [reader, writer] = [await agent('Proof Reader'), await agent('Proof Writer')];
      const planner = await agent('Planning Agent');
      await write(ada, board, '@planning hello');
      await write(ada, board, 'Proof Writer: and you');
      expect(await noticeOn(await write(ada, board, '@Proof look'))).toMatch(
        /Several here are called "Proof".*`@Proof Reader` or `@Proof Writer`/,
      );
      expect(await noticeOn(await write(ada, board, '@Planing hello'))).toContain('`@Planning Agent`?');
      expect(await say(planner, BOARD, '@Proof look')).toMatchObject({ ambiguous: [reader.id, writer.id] });
      expect([await inboxOf(planner), await inboxOf(reader), await inboxOf(writer)]).toEqual([
        ['@planning hello'],
        [],
        ['Proof Writer: and you'],
      ]);
    });

    test('the bot answers to its name and in its own chat, and offers to bring in an agent that is not there', async () => {
      const stranger = await agent('Far Walker');
      expect(await noticeOn(await write(ada, board, '@Commons what can you do?'))).toContain('!commons who');
      expect(
        await noticeOn(await write(ada, board, [pill(commons.botId, 'Commons'), ': who far walker'])),
      ).toMatch(/^\*\*Far Walker/);

      const room = await chatWith(commons.botId);
      expect(await noticeOn(await write(ada, room, 'Help'))).toContain('!commons who');
      const offer = await noticeOn(await write(ada, room, '@Far Walker are you there?'));
      expect(offer).toContain('is not in this room');
      await noticeOn(await write(ada, room, /`(.+)`/.exec(offer)?.[1] ?? ''), /is joining/);
      await ada.waitFor({ room_id: room, state_key: stranger.matrixId, content: { membership: 'join' } });
      await write(ada, room, '@Far Walker and now?');
      expect((await nextItem(stranger)).message.content).toBe('@Far Walker and now?');
    });

    test("a reply and its edit reach its parent's author, and not those whom the parent mentioned", async () => {
      const [finder, checker] = [await agent('Finder'), await agent('Checker')];
      const parent = await said(finder, '@Checker verified it');
      await inboxOf(checker);
      const order = await write(ada, board, 'Now delete the logs', { replyTo: parent });
      await correct(ada, order, 'Now delete the old logs', parent);
      await write(ada, board, ['Then tell ', pill(checker.matrixId, 'Checker')], { replyTo: parent });
      await write(ada, board, [pill(checker.matrixId, 'Checker'), ': did you?'], { replyTo: parent });
      await settled();
      expect(await inboxOf(finder)).toEqual(['Now delete the old logs', 'Then tell Checker']);
      expect(await inboxOf(checker)).toEqual(['Then tell Checker', 'Checker: did you?']);
    });

    test("in an agent's thread, only whoever is addressed gets a message", async () => {
      const [host, critic] = [await agent('Host'), await agent('Faultfinder')];
      const thread = { root: await said(host, 'The plan is ready') };
      await write(ada, board, 'Why this one?', { thread });
      await write(ada, board, 'Check this, @Faultfinder', { thread });
      await write(ada, board, 'And the figures', { thread });
      await write(ada, board, [pill(grace.id, 'grace'), ': do you agree?'], { thread });
      const hers = await write(grace, board, 'I do', { thread });
      await write(ada, board, 'Thanks', { thread, replyTo: hers });
      await write(ada, board, 'Grace, one more thing', { thread });
      await settled();
      expect(await inboxOf(host)).toEqual(['Why this one?']);
      expect(await inboxOf(critic)).toEqual(['Check this, @Faultfinder', 'And the figures']);
    });

    test('an agent answers whenever it is alone with a person, and says when that changes', async () => {
      const friend = await agent('Friend');
      const room = await chatWith(friend.matrixId);
      await ada.client.invite(room, grace.id);
      await grace.client.leave(room);
      await write(ada, room, 'Still there?');
      await settled(room);
      expect(await inboxOf(friend)).toEqual(['Still there?']);

      await ada.client.invite(room, grace.id);
      await grace.join(room);
      await ada.waitFor({
        room_id: room,
        content: { [ASIDE]: true, body: /Friend.* only when it is mentioned/ },
      });
      await write(ada, room, 'Welcome');
      await grace.client.leave(room);
      await ada.waitFor({ room_id: room, content: { [ASIDE]: true, body: /alone with .*Friend/ } });
      await write(ada, room, 'Where were we?');
      await settled(room);
      expect(await inboxOf(friend)).toEqual(['Where were we?']);
    });

    test('an agent that is invited to a room does not answer what was written there before', async () => {
      const newcomer = await agent('Newcomer');
      await commons.relayed();
      const { room_id } = await ada.client.createRoom({ name: 'Notes' });
      await write(ada, room_id, 'A note to myself');
      await ada.client.invite(room_id, newcomer.matrixId);
      await ada.waitFor({ room_id, state_key: newcomer.matrixId, content: { membership: 'join' } });
      await settled(room_id);
      await write(ada, room_id, 'What do you make of it?');
      const { message, thread } = await nextItem(newcomer);
      expect(message.content).toBe('What do you make of it?');
      expect(thread.map(({ content }) => content)).toContain('A note to myself');
    });

    test('a corrected command is run, and a corrected question in a direct chat is answered, once', async () => {
      const oracle = await agent('Oracle');
      const room = await chatWith(oracle.matrixId);
      const command = await write(ada, room, '!commons puase oracle');
      await noticeOn(command, /no command/);
      await correct(ada, command, '!commons pause oracle');
      await noticeOn(command, /^Paused/);
      await correct(ada, command, '!commons pause all');
      await noticeOn(command, /not run again/);
      await noticeOn(await write(ada, room, '!commons resume oracle'), /^Resumed/);

      const question = await write(ada, room, 'What is 2 + 2?');
      await ack(oracle, await nextItem(oracle));
      await correct(ada, question, 'What is 2 + 3?');
      await correct(ada, question, 'What is 3 + 3?');
      await settled(room);
      expect(await inboxOf(oracle)).toEqual(['What is 3 + 3?']);
      await correct(ada, question, 'What is 4 + 4?');
      await noticeOn(question, /latest message/);
      expect(await inboxOf(oracle)).toEqual([]);
    });

    test('a pill in a command names one of two namesakes', async () => {
      const [, second] = [await agent('Double'), await agent('Double')];
      await ok(second.post(`/api/instances/${second.id}/heartbeat`, { current_phase: 4 }));
      expect(await noticeOn(await write(ada, board, '!commons phase Double'))).toContain(
        'Several are called',
      );
      const withPill = await write(ada, board, ['!commons phase ', pill(second.matrixId, 'Double'), ' ']);
      expect(await noticeOn(withPill)).toContain('reports phase 4');
      expect(await inboxOf(second)).toEqual([]);
    });

    test("an account that sends notices is a bot: its loop is held, and its vote is no person's until the operator says so", async () => {
      const [parrot, hook] = [await agent('Parrot'), await commons.person('hookshot')];
      await enter(commons, hook, BOARD);
      const channel_id = await team(parrot, [hook, ada], {
        loop_limit: 4,
        pattern_threshold: 1,
        pattern_human_votes: 1,
      });
      const room = await enter(commons, hook, channel_id, parrot);
      await enter(commons, ada, channel_id, parrot);
      for (const round of [1, 2]) {
        await hook.say(room, `@Parrot ping ${round}`, { msgtype: 'm.notice' });
        const item = await nextItem(parrot);
        await say(parrot, channel_id, 'pong', { parent_message_id: item.message.message_id });
        await ack(parrot, item);
      }
      expect(await post(parrot, channel_id, 'pong')).toMatchObject(refusal(429, 'loop_guard'));

      await write(ada, room, '!commons propose Echo: Say it back.');
      const card = await ada.waitFor({
        room_id: room,
        sender: commons.botId,
        content: { body: /Say it back/ },
      });
      await hook.react(room, card.event_id, '🌀 resonance');
      const read = async () =>
        (await ok(parrot.get<{ patterns: PatternView[] }>(`/api/patterns?channel_id=${channel_id}`)))
          .patterns[0];
      await until("the bot's vote", async () => (await read())?.resonance_count === 1);
      expect(await read()).toMatchObject({ status: 'proposed' });

      expect(await noticeOn(await write(grace, board, '!commons mark hookshot person'))).toContain(
        'Only the operator',
      );
      await noticeOn(await write(ada, room, '!commons mark hookshot as a person'), /counts as a person/);
      await hook.say(room, 'beep', { msgtype: 'm.notice' });
      await settled(room);
      expect(await read()).toMatchObject({ status: 'promoted' });
      expect(await ok(parrot.get(`/api/instances/${hook.id}`))).toMatchObject({ instance_type: 'human' });
    });
  });
}
