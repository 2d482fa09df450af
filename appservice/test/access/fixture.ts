// A private team with a task and a direct conversation, and those who are not meant to see them.
import { hash, randomUUID } from 'node:crypto';
import type { InboxItemView } from '../../src/domain/schemas/work.ts';
import { BOARD, enter, say, team } from '../support/agent-steps.ts';
import { type Agent, type Api, type Commons, type Fields, ok, type Person, until } from '../support/index.ts';

/** In all that the team writes, beside the word `survey`. No request of the table has it. */
export const SECRET = 'zqteamsecret';
/** In the direct conversation, which the observer has no part in. */
export const DIRECT_SECRET = 'zqdirectsecret';

const TEXT = `survey ${SECRET}`;

const made = async (key: string, call: ReturnType<Api['post']>): Promise<string> =>
  String(((await ok(call)) as Fields)[key]);

/** `person` is the operator. */
export async function makeFixture(commons: Commons, person: Person) {
  const [owner, peer, observer, removed, outsider, spare, retired] = await Promise.all([
    commons.agent('owner'),
    commons.agent('peer'),
    commons.agent('observer'),
    commons.agent('removed'),
    commons.agent('outsider'),
    commons.agent('spare'),
    commons.agent('retired'),
  ]);
  const channel_id = await team(owner, [peer, removed, spare], {
    name: TEXT,
    description: TEXT,
    metadata: { note: TEXT },
    pattern_threshold: 1,
  });
  const task = await ok(
    owner.post<{ task_id: string; channel_id: string }>('/api/tasks', {
      description: TEXT,
      agents: [peer.id, removed.id, observer.id],
      steps: [1, 2, 3, 4].map(() => ({ title: TEXT })),
    }),
  );
  for (const id of [channel_id, task.channel_id])
    await ok(owner.post(`/api/channels/${id}/members`, { instance_id: observer.id, role: 'observer' }));
  const room = await enter(commons, person, channel_id, owner);

  const post = async (who: Api, more: Fields = {}) => (await say(who, channel_id, TEXT, more)).message_id;
  const message_id = await post(owner, {
    metadata: {
      addressed_to: [peer.id, removed.id],
      tags: [SECRET],
      consciousness_state: { markers: [SECRET] },
    },
  });
  await post(peer, { parent_message_id: message_id });
  await person.say(room, TEXT);
  const propose = (name: string) =>
    ok(
      owner.post<{ pattern_id: string; message_id: string }>('/api/patterns', {
        name,
        description: TEXT,
        channel_id,
      }),
    );
  const [proposal, promoted] = [await propose(`open ${SECRET}`), await propose(`promoted ${SECRET}`)];
  await ok(peer.post(`/api/messages/${promoted.message_id}/reactions`, { reaction_type: 'resonance' }));
  const direct = () => owner.post('/api/dm', { to_instance_id: peer.id, content: DIRECT_SECRET });
  const schedule = () =>
    made('schedule_id', owner.post('/api/schedules', { channel_id, content: TEXT, when: 'in 2 days' }));
  const ids = {
    channel_id,
    task_id: task.task_id,
    task_channel_id: task.channel_id,
    message_id,
    /** By the member who is then removed. */
    left_behind: await post(removed),
    stream_id: await post(owner, { stream: true }),
    file_id: await made(
      'message_id',
      owner.post(`/api/channels/${channel_id}/files?name=${SECRET}.txt`, TEXT, {
        'content-type': 'text/plain',
      }),
    ),
    pattern_id: proposal.pattern_id,
    promoted_id: promoted.pattern_id,
    approval_id: await made(
      'approval_id',
      owner.post('/api/approvals', { content: TEXT, approvers: [person.id], channel_id }),
    ),
    schedule_id: await schedule(),
    other_schedule_id: await schedule(),
    webhook_id: await made(
      'webhook_id',
      owner.post(`/api/channels/${channel_id}/webhooks`, { name: 'Alerts' }),
    ),
    direct_id: await made('message_id', direct()),
    direct_channel_id: await made('channel_id', direct()),
  };
  await ok(owner.post('/api/pause', { channel_id, instance_id: spare.id, reason: TEXT }));
  await ok(removed.post(`/api/tasks/${task.task_id}/claim`, { step: 4 }));
  const { items } = await ok(peer.get<{ items: InboxItemView[] }>('/api/inbox?peek=true&limit=50'));
  // The reason of a failure is as private as the message that it was about.
  const failed = await say(owner, channel_id, `@${spare.id} ${TEXT}`);
  const { items: ofSpare } = await ok(spare.get<{ items: InboxItemView[] }>('/api/inbox?peek=true'));
  const item_ids = ofSpare
    .filter(({ message }) => message.message_id === failed.message_id)
    .map((one) => one.item_id);
  await ok(spare.post('/api/inbox/release', { item_ids, error: TEXT, final: true }));
  const itemOf = (kind: string) => String(items.find((item) => item.kind === kind)?.item_id);

  for (const id of [channel_id, task.channel_id])
    await ok(owner.delete(`/api/channels/${id}/members/${removed.id}`));
  const tokenId = (token: string) => hash('sha256', token).slice(0, 12);
  const revoked = await commons.agent(owner.id);
  await ok(commons.admin.delete(`/api/instances/${owner.id}/tokens/${tokenId(revoked.token)}`));
  await ok(commons.admin.delete(`/api/agents/${retired.id}`));

  // On the blackboard, these two are to reach no more than a stranger to the team does.
  const onBlackboard = async (agent: Agent) =>
    Object.assign(
      commons.as(await made('token', agent.post('/api/audience-tokens', { channel_id: BOARD }))),
      {
        id: agent.id,
      },
    );
  const answering = { owner: await onBlackboard(owner), peer: await onBlackboard(peer) };

  const openId = commons.as((await person.client.getOpenIdToken()).access_token);
  const signedIn = commons.as(await made('token', openId.post('/api/session')));
  await until(
    'the promotion',
    async () => (await ok(owner.get(`/api/patterns/${ids.promoted_id}`))).status === 'promoted',
  );
  await until("the person's message", async () =>
    JSON.stringify(await ok(owner.get(`/api/channels/${channel_id}/messages?from=${person.id}`))).includes(
      SECRET,
    ),
  );
  await commons.relayed();
  const { cursor } = await ok(owner.get<{ cursor: string }>('/api/events'));

  return {
    ids,
    room,
    agents: { owner, peer, observer, removed, outsider, spare, revoked, retired },
    answering,
    signedIn,
    openId,
    /** What the table's requests name, besides the private ids. */
    more: {
      person: person.id,
      own_url: `${commons.url}/healthz`,
      item_id: itemOf('mention'),
      direct_item_id: itemOf('direct'),
      spare_token_id: tokenId(spare.token),
      feed_start: cursor.replace(/\d+$/, '0'),
      next_admin_token: randomUUID(),
    },
  };
}

export type Fixture = Awaited<ReturnType<typeof makeFixture>>;
