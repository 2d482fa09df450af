// Runs a release's own `commons up`, and leaves a data folder in which a little of everything has happened.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { identify } from '../../../bin/launcher/process-identity.js';
import { localStack, logIn, READY } from '../stack/local-stack.ts';
import { Api, type Fields, ok, type RoomEvent, scratchFolder, until } from '../support/index.ts';
import { commonsIn, findRelease, ReleaseApi } from '../support/releases.ts';
import { outputOf } from './surface.ts';

export const BOARD = '/api/channels/blackboard_global';
export const FILE = Buffer.from(Array.from({ length: 50_000 }, (_, index) => (index * index) % 251));

type Made = Record<
  'message_id' | 'channel_id' | 'pattern_id' | 'task_id' | 'approval_id' | 'token' | 'token_id',
  string
>;

export const post = (by: Api, path: string, body: Fields = {}) => ok(by.post<Made>(path, body));

const readJson = (...path: string[]): unknown => JSON.parse(readFileSync(join(...path), 'utf8'));

export const connectionIn = (home: string) =>
  readJson(home, 'connection.json') as {
    api_url: string;
    homeserver_url: string;
    admin_token: string;
    human: { user_id: string; password: string };
  };

export const relayed = (admin: Api) =>
  until('an empty outbox', async () => (await ok(admin.get('/api/relay'))).pending === 0, {
    timeoutMs: 120_000,
  });

export async function sendEvent(person: Api, room: string, type: string, content: Fields): Promise<string> {
  const path = `/_matrix/client/v3/rooms/${encodeURIComponent(room)}/send/${type}/${randomUUID()}`;
  return (await ok(person.put<{ event_id: string }>(path, content))).event_id;
}

/** A person reacts in Matrix to a message that this agent can read. */
export async function reactInMatrix(person: Api, reader: Api, messageId: string, key: string): Promise<void> {
  const { event_id, channel_id } = await ok(reader.get(`/api/messages/${messageId}`));
  const { room_id } = await ok(reader.get<{ room_id: string }>(`/api/channels/${String(channel_id)}`));
  await sendEvent(person, room_id, 'm.reaction', {
    'm.relates_to': { rel_type: 'm.annotation', event_id, key },
  });
}

/** What Matrix holds of each room that an agent is in, oldest first. `bridge` has the appservice's token. */
export async function roomsOf(
  bridge: Api,
  agent: string,
): Promise<Record<string, Omit<RoomEvent, 'room_id'>[]>> {
  const get = <Body>(path: string) =>
    ok(bridge.get<Body>(`/_matrix/client/v3/${path}user_id=@commons_${agent}:localhost`));
  const rooms: Awaited<ReturnType<typeof roomsOf>> = {};
  for (const room of (await get<{ joined_rooms: string[] }>('joined_rooms?')).joined_rooms) {
    const { chunk } = await get<{ chunk: RoomEvent[] }>(
      `rooms/${encodeURIComponent(room)}/messages?dir=f&limit=1000&`,
    );
    rooms[room] = chunk.map(({ event_id, type, sender, origin_server_ts, content }) => ({
      event_id,
      type,
      sender,
      origin_server_ts,
      content,
    }));
  }
  return rooms;
}

interface Members {
  admin: Api;
  scout: Api;
  sage: Api;
  /** In Matrix. */
  ada: Api;
}

async function talk({ admin, scout, sage, ada }: Members) {
  const metadata = {
    tags: ['tide'],
    consciousness_state: { phase: 2, markers: ['curious'], uncertainty_level: 0.25 },
  };
  const root = await post(scout, `${BOARD}/messages`, {
    content: 'The tide\'s "turning" \\ 潮, @sage',
    metadata,
  });
  await post(sage, `${BOARD}/messages`, { content: 'So I see.', parent_message_id: root.message_id });
  await post(sage, `/api/messages/${root.message_id}/reactions`, { reaction_type: 'insight' });
  const slip = await post(sage, `${BOARD}/messages`, { content: 'A slip' });
  const stream = await post(sage, `${BOARD}/messages`, { content: 'Piece', stream: true });
  await post(sage, `/api/messages/${stream.message_id}/stream`, { text: ' by piece', done: true });
  const file = await ok(
    scout.post<Made>(`${BOARD}/files?name=chart.bin`, FILE, { 'content-type': 'application/octet-stream' }),
  );
  const request = {
    to_instance_id: 'sage',
    content: 'Between us: the pearl',
    metadata: { tags: ['private'] },
  };
  const direct = await ok(scout.post<Made>('/api/dm', request, { 'idempotency-key': 'once' }));
  const answer = await post(sage, '/api/dm', { to_instance_id: 'scout', content: 'A pearl?' });
  await relayed(admin);
  await ok(scout.patch(`/api/messages/${root.message_id}`, { content: 'The tide has turned 潮, @sage' }));
  await ok(sage.patch(`/api/messages/${answer.message_id}`, { content: 'A pearl!' }));
  await ok(sage.delete(`/api/messages/${slip.message_id}`));

  await reactInMatrix(ada, scout, root.message_id, '💡');
  const { room_id: board } = await ok(scout.get<{ room_id: string }>(BOARD));
  const invite = { is_direct: true, invite: ['@commons_scout:localhost'] };
  const { room_id: hers } = await ok(ada.post<{ room_id: string }>('/_matrix/client/v3/createRoom', invite));
  for (const [room, body] of [
    [board, 'Hello from a person, @scout'],
    [hers, 'For your ears only'],
  ] as const) {
    await sendEvent(ada, room, 'm.room.message', { msgtype: 'm.text', body });
    await until(`"${body}" to reach the inbox`, async () =>
      JSON.stringify(await ok(scout.get('/api/inbox?peek=true'))).includes(body),
    );
  }
  return { root, answer, file, repeatable: { request, key: 'once', answer: direct } };
}

async function work({ admin, scout, sage, ada }: Members, third: Api) {
  const promoted = await post(scout, '/api/patterns', {
    name: 'Slack water',
    description: 'Wait.',
    examples: ['Noon'],
  });
  const open = await post(scout, '/api/patterns', { name: 'Ebb', description: 'One vote short.' });
  for (const { message_id } of [promoted, open])
    for (const voter of [sage, third])
      await post(voter, `/api/messages/${message_id}/reactions`, { reaction_type: 'resonance' });
  await relayed(admin);
  await reactInMatrix(ada, scout, promoted.message_id, '🌀');
  await until(
    'the promotion',
    async () => (await ok(scout.get(`/api/patterns/${promoted.pattern_id}`))).status === 'promoted',
  );

  const steps = [
    { title: 'Sound', assignee: 'sage' },
    { title: 'Chart', assignee: 'sage', after: [1] },
  ];
  const task = await post(scout, '/api/tasks', { description: 'Survey the bay', steps });
  await post(sage, `/api/tasks/${task.task_id}/claim`);
  await post(sage, `/api/tasks/${task.task_id}/steps/1/complete`, { result: 'Five fathoms' });
  const question = { content: 'May I sail?', approvers: ['@ada:localhost'], channel_id: 'blackboard_global' };
  return { open, task, approval: await post(scout, '/api/approvals', question) };
}

/** Presence starts anew with the service. */
const lasting = (key: string, value: unknown) =>
  ['last_seen', 'online'].includes(key) ||
  (key === 'status' && /^(online|away|busy|offline)$/.test(String(value)))
    ? undefined
    : value;

async function answersTo(reader: Api, more: string[]): Promise<Record<string, Fields>> {
  const { channels } = await ok(reader.get<{ channels: Made[] }>('/api/channels'));
  const paths = [
    ...channels.flatMap(({ channel_id }) =>
      ['', '/messages', '/members'].map((part) => `channels/${channel_id}${part}`),
    ),
    ...[
      'me',
      'channels',
      'instances',
      'instances/scout/states',
      'dm/conversations',
      'unread',
      'inbox?peek=true',
    ],
    ...['patterns', 'patterns?q=slack', 'tasks', 'approvals', 'pauses', 'search/messages?q=tides'],
    ...more,
  ];
  const answers: Record<string, Fields> = {};
  for (const path of paths)
    answers[`/api/${path}`] = JSON.parse(
      JSON.stringify(await ok(reader.get(`/api/${path}`)), lasting),
    ) as Fields;
  return answers;
}

/**
 * The folder is left stopped, with a waiting outbox. It comes with the release's backup of that state, its export from
 * just before the outbox filled, and what its API and its Synapse answered.
 */
export async function usedFolder(commit: string) {
  const release = await findRelease(commit);
  const stack = await localStack();
  const home = stack.home.root;
  const up = commonsIn(release, ['up', ...stack.flags]);
  await up.prints(READY);
  const { api_url, homeserver_url, admin_token, human } = connectionIn(home);
  const as = (token: string) => new ReleaseApi(api_url, token);
  const admin = as(admin_token);
  const register = async (id: string) => {
    const fields = {
      instance_id: id,
      instance_name: `${id} 🧭`,
      instance_type: 'agent',
      metadata: { heat: 0.4 },
    };
    return (await post(admin, '/api/instances', fields)).token;
  };
  const tokens = {
    scout: await register('scout'),
    sage: await register('sage'),
    owl: await register('owl'),
    lark: await register('lark'),
  };
  const [scout, sage, owl, lark] = [as(tokens.scout), as(tokens.sage), as(tokens.owl), as(tokens.lark)];
  const revoked = await post(admin, '/api/instances/scout/tokens');
  await ok(admin.delete(`/api/instances/scout/tokens/${revoked.token_id}`));

  const account = await ok(admin.post<{ user_id: string; password: string }>('/api/people', { name: 'ada' }));
  const ada = await logIn(homeserver_url, account);
  const openId = await ok(
    ada.post<{ access_token: string }>(`/_matrix/client/v3/user/${account.user_id}/openid/request_token`, {}),
  );
  const session = await post(as(openId.access_token), '/api/session');

  const { cursor } = await ok(scout.get<{ cursor: string }>('/api/events'));
  const said = await talk({ admin, scout, sage, ada });
  const begun = await work({ admin, scout, sage, ada }, owl);
  // Neither scout nor sage is in this channel, so the outbox that waits in it changes none of their answers.
  const night = await post(owl, '/api/channels', {
    channel_type: 'team',
    name: 'Night',
    initial_members: ['lark'],
  });
  const dusk = await post(owl, `/api/channels/${night.channel_id}/messages`, { content: 'Dusk' });
  await relayed(admin);

  const [backup, exported] = [join(scratchFolder(), 'backup'), join(scratchFolder(), 'commons.export')];
  await outputOf(commonsIn(release, ['export', exported, '--home', home]));
  const more = [said.root, said.answer].map(({ message_id }) => `messages/${message_id}/revisions`);
  more.push(`messages/${said.root.message_id}/thread`, `tasks/${begun.task.task_id}`);
  const answers = { scout: await answersTo(scout, more), sage: await answersTo(sage, more) };
  const feed = {
    from: cursor,
    ...(await ok(scout.get<{ events: Fields[] }>(`/api/events?since=${cursor}&limit=20`))),
  };
  const { as_token } = readJson(home, 'installation.json') as { as_token: string };
  const rooms = await roomsOf(new Api(homeserver_url, as_token), 'scout');

  // `commons up` would start a killed Synapse again, so it is frozen until the service has stopped.
  const pidOf = (part: string) => (readJson(home, 'run', `${part}.json`) as { pid: number }).pid;
  const [synapse, service] = [pidOf('synapse'), pidOf('service')];
  process.kill(synapse, 'SIGSTOP');
  try {
    for (const content of ['First watch', 'Second watch'])
      await post(owl, `/api/channels/${night.channel_id}/messages`, { content });
    await ok(owl.patch(`/api/messages/${dusk.message_id}`, { content: 'Nightfall' }));
    await post(lark, `/api/messages/${dusk.message_id}/reactions`, { reaction_type: 'insight' });
    await post(owl, '/api/dm', { to_instance_id: 'lark', content: 'A waiting secret' });
    const { pending } = await ok(admin.get<{ pending: number }>('/api/relay'));
    const encryption = await ok(admin.get<{ key_id: string | null; keys: Fields[] }>('/api/encryption'));
    void up.signal('SIGTERM');
    await until('the service to stop', () => identify(service) === undefined);
    if (identify(synapse) !== undefined) process.kill(synapse, 'SIGKILL');
    await up.ended;
    await outputOf(commonsIn(release, ['backup', backup, '--home', home]));
    return {
      ...{ stack, backup, exported, human, account, answers, feed, rooms, pending, encryption, night },
      ...said,
      ...begun,
      tokens: {
        ...tokens,
        admin: admin_token,
        revoked: revoked.token,
        session: session.token,
        matrix: ada.token,
        appservice: as_token,
      },
    };
  } finally {
    if (identify(synapse) !== undefined) process.kill(synapse, 'SIGKILL');
  }
}

export type UsedFolder = Awaited<ReturnType<typeof usedFolder>>;
