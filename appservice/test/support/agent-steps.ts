import type { Sent } from '../../src/domain/schemas/views.ts';
import type { InboxItemView } from '../../src/domain/schemas/work.ts';
import { type Api, type Commons, type Fields, ok, type Person, until } from './index.ts';

export const BOARD = 'blackboard_global';
export const ASIDE = 'org.consciousness_commons.aside';

export const post = (who: Api, channel: string, content: string, more: Fields = {}) =>
  who.post<Sent>(`/api/channels/${channel}/messages`, { content, ...more });

export const say = (...args: Parameters<typeof post>): Promise<Sent> => ok(post(...args));

export const take = async (who: Api, query = ''): Promise<InboxItemView[]> =>
  (await ok(who.get<{ items: InboxItemView[] }>(`/api/inbox?${query}`))).items;

export async function nextItem(who: Api, query = ''): Promise<InboxItemView> {
  const [item] = await take(who, `wait=40&limit=1&${query}`);
  if (!item) throw new Error('The inbox stayed empty.');
  return item;
}

export const ack = (who: Api, ...items: InboxItemView[]) =>
  ok(who.post('/api/inbox/ack', { item_ids: items.map((item) => item.item_id) }));

export async function team(owner: Api, members: { id: string }[], more: Fields = {}): Promise<string> {
  const request = {
    channel_type: 'team',
    name: 'A team',
    initial_members: members.map(({ id }) => id),
    ...more,
  };
  return (await ok(owner.post<{ channel_id: string }>('/api/channels', request))).channel_id;
}

/** Joins a channel's room, and waits until the Commons knows. `member` is one who can see the channel. */
export async function enter(
  commons: Commons,
  person: Person,
  channel: string,
  member: Api = commons.admin,
): Promise<string> {
  const read = () =>
    ok(member.get<{ room_id: string | null; members: Fields[] }>(`/api/channels/${channel}`));
  await commons.relayed();
  const room = await person.join(await until('the room', async () => (await read()).room_id));
  await until('the join to be mirrored', async () =>
    (await read()).members.some((one) => one.instance_id === person.id && one.membership === 'join'),
  );
  return room;
}

export const refusal = (status: number, code: string) => ({ status, body: { error: { code } } });
