// What a person waits for, behind a backlog. These tests share the stack of relay.test.ts.
import { describe, expect, test } from '@jest/globals';
import type { ApprovalView } from '../../src/features/approvals/schemas.ts';
import { ASIDE } from '../support/agent-steps.ts';
import { accept } from '../support/channel-steps.ts';
import {
  type Agent,
  type Commons,
  eventually,
  type Fields,
  ok,
  type Person,
  until,
} from '../support/index.ts';
import { bringIn, eventOf, newChannel, read, roomOf, say, sendOf } from '../support/message-steps.ts';

export const NOTICE_AFTER = 8;

const NOTICE = { type: 'm.room.message', content: { [ASIDE]: true, msgtype: 'm.text' } };

export function peopleFirstTests(setting: () => { commons: Commons; scout: Agent; ada: Person }): void {
  /** Holds up a channel's lane, with so many messages in it that whatever follows is far back. */
  async function backlogIn(channel: string) {
    const { commons, scout } = setting();
    await commons.relayed();
    const held = commons.toSynapse.hold(sendOf('Backlog 0'));
    for (let index = 0; index < NOTICE_AFTER; index++) await say(scout, channel, `Backlog ${index}`);
    await held.struck();
    return held;
  }

  async function sharedChannel() {
    const { scout, ada } = setting();
    const channel_id = await newChannel(scout, [], { loop_limit: 0 });
    return { channel_id, room_id: await bringIn(scout, channel_id, ada) };
  }

  async function ask(request: Fields) {
    const { scout, ada } = setting();
    const { approval_id } = await ok(
      scout.post<ApprovalView>('/api/approvals', { content: 'May I sail?', approvers: [ada.id], ...request }),
    );
    return (wait = 0) => ok(scout.get<ApprovalView>(`/api/approvals/${approval_id}?wait=${wait}`));
  }

  describe('behind a backlog', () => {
    test('a person is notified of five mentions, can reply to a notice, and then gets every message in order', async () => {
      const { commons, scout, ada } = setting();
      const { channel_id, room_id } = await sharedChannel();
      const held = await backlogIn(channel_id);
      const mention = (n: number) =>
        say(scout, channel_id, `Look ${n}`, { metadata: { addressed_to: [ada.id] } });
      const [first, second] = [await mention(1), await mention(2)];
      for (const n of [3, 4, 5, 6, 7]) await mention(n);
      await ada.waitFor({ room_id, content: { body: /Look 5[^]*without a notice/ } });

      const { event_id } = await ada.waitFor({ room_id, content: { body: /has written to you: “Look 1”/ } });
      await until("Synapse's own push rules to notify her", async () => {
        const { notifications } = await ok(
          ada.http.get<{ notifications: { event: Fields }[] }>(
            '/_matrix/client/v3/notifications?only=highlight',
          ),
        );
        return notifications.some(({ event }) => event.event_id === event_id);
      });
      const socket = await scout.connect();
      await ada.say(room_id, 'Seen', { 'm.relates_to': { 'm.in_reply_to': { event_id } } });
      await socket.waitFor({
        type: 'message',
        message: { content: 'Seen', parent_message_id: first.message_id },
      });

      await ok(scout.delete(`/api/messages/${second.message_id}`));
      await eventually(async () => {
        expect(await ada.history(room_id, { content: { body: /Look 2/ } })).toEqual([]);
      });
      await ada.say(room_id, '!commons help who');
      await ada.waitFor({ room_id, content: { [ASIDE]: true, body: /!commons who/ } });
      expect(await read(scout, first)).toMatchObject({ delivery: 'pending' });

      held.lift();
      await commons.relayed();
      expect(await ada.history(room_id, NOTICE)).toHaveLength(4);
      const said = await ada.history(room_id, { sender: scout.matrixId, type: 'm.room.message' });
      expect(said.map(({ content }) => content.body)).toEqual([
        ...Array.from({ length: NOTICE_AFTER }, (_, index) => `Backlog ${index}`),
        ...[1, 3, 4, 5, 6, 7].map((n) => `Look ${n}`),
      ]);
    });

    test('a person who has only just been invited decides an approval with one click on its notice', async () => {
      const { commons, scout, ada } = setting();
      const channel_id = await newChannel(scout, [], { loop_limit: 0 });
      const room_id = await roomOf(scout, channel_id);
      const held = await backlogIn(channel_id);
      await ok(scout.post(`/api/channels/${channel_id}/members`, { instance_id: ada.id }));
      const approval = await ask({ channel_id });
      await accept(ada, room_id);
      const notice = await until('the notice', async () => (await ada.history(room_id, NOTICE))[0]);
      expect(notice.content.body).toMatch(/> May I sail\?[^]*within 1 hour/);
      const { event_id } = notice;
      const offered = { content: { 'm.relates_to': { event_id, key: '✅ approve' } } };
      await until('the reaction to click', async () => (await ada.history(room_id, offered)).length);
      expect(notice.content.formatted_body).toContain('/dashboard#/waiting">');
      await ada.say(room_id, '!commons pending');
      const listed = await until(
        'the list',
        async () => (await ada.history(room_id, { content: { body: /Approvals asked of you/ } }))[0],
      );
      expect(listed.content.body).toContain(encodeURIComponent(event_id));

      await ada.react(room_id, event_id, '✅ approve');
      expect(await approval(40)).toMatchObject({ status: 'approved', decided_by: ada.id });
      await ada.waitFor({ content: { 'm.relates_to': { event_id }, 'm.new_content': { body: /Approved/ } } });

      held.lift();
      await commons.relayed();
      expect(await ada.history(room_id, { content: { body: /^May I sail\?\n\n✅/ } })).toHaveLength(1);
    });

    test('a notice repeats nothing to someone whose removal it overtakes, and an unseen approval does not expire', async () => {
      const { commons, scout, ada } = setting();
      const { channel_id, room_id } = await sharedChannel();
      await ok(scout.post(`/api/channels/${channel_id}/members`, { instance_id: '@nobody:localhost' }));
      const held = await backlogIn(channel_id);
      await ok(scout.post(`/api/channels/${channel_id}/bans`, { instance_id: '@nobody:localhost' }));
      const unseen = await ask({ channel_id, expires_in: 1 });
      const notice = await ada.waitFor({ room_id, ...NOTICE });
      expect(JSON.stringify(notice.content)).not.toContain('sail');

      // One that was asked later, and could be seen, has run out by the time that we look.
      const seen = await ask({ expires_in: 1 });
      expect(await seen(40)).toMatchObject({ status: 'expired' });
      const { status, approval_id, expires_at } = await unseen();
      expect(status).toBe('pending');
      expect(expires_at > (await seen()).expires_at).toBe(true);

      held.lift();
      await eventOf(scout, { message_id: approval_id });
      expect(await unseen(40)).toMatchObject({ status: 'expired' });
      await commons.relayed();
    });

    test('a written answer does not decide a question that has yet to reach the room', async () => {
      const { commons, scout, ada } = setting();
      const { channel_id, room_id } = await sharedChannel();
      const root = await say(scout, channel_id, 'A thread');
      const event_id = await eventOf(scout, root);
      const held = await backlogIn(channel_id);
      const content = 'This is too long for a notice. '.repeat(400);
      const unseen = await ask({ channel_id, content, parent_message_id: root.message_id });
      await ada.waitFor({ room_id, content: { body: /cannot answer here/ } });

      const socket = await scout.connect();
      await ada.say(room_id, 'approve', { 'm.relates_to': { rel_type: 'm.thread', event_id } });
      await socket.waitFor({ type: 'message', message: { content: 'approve' } });
      expect(await unseen()).toMatchObject({ status: 'pending' });
      held.lift();
      await commons.relayed();
    });

    test('an approval for a person without a Matrix account runs out, though its channel is held up', async () => {
      const { commons, scout } = setting();
      const clerk = await commons.agent('clerk', { instance_type: 'human' });
      const channel_id = await newChannel(scout, [clerk], { loop_limit: 0 });
      const held = await backlogIn(channel_id);
      const approval = await ask({ channel_id, approvers: [clerk.id], expires_in: 1 });
      expect(await approval(40)).toMatchObject({ status: 'expired' });
      held.lift();
      await commons.relayed();
    });

    test('of rooms that take long to make, messages and an approval in a new direct chat go first', async () => {
      const { commons, scout, ada } = setting();
      const { channel_id } = await sharedChannel();
      const asker = await commons.agent('asker');
      await commons.relayed();
      const slow = commons.toSynapse.hold(
        ({ path, body }) => path.includes('createRoom') && body.includes('Slow'),
      );
      for (let index = 0; index < 9; index++) await newChannel(scout, [], { name: 'Slow' });
      await slow.struck(2);

      await eventOf(scout, await say(scout, channel_id, 'Past the rooms'));
      const request = { content: 'May I land?', approvers: [ada.id] };
      const { approval_id } = await ok(asker.post<ApprovalView>('/api/approvals', request));
      await eventOf(asker, { message_id: approval_id });
      expect(slow.hits.length).toBeLessThan(9);
    });
  });
}
