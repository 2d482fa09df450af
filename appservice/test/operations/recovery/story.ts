// A Commons in which a little of everything has happened.
import { type Agent, type Commons, ok, type Person, until } from '../../support/index.ts';

export const NS = 'org.consciousness_commons';
export const BLACKBOARD = 'blackboard_global';
export const AWKWARD = { u: 0.4, a: [{ x: 1e21 }], s: '0.4', n: null };
export const FILE = Buffer.from(Array.from({ length: 200_000 }, (_, index) => (index * index) % 251));

/** It is said only in the encrypted channel. */
export const HIDDEN = 'bettongburrow';

export interface Sent {
  message_id: string;
  channel_id: string;
  pattern_id: string;
}

export interface Cast {
  scout: Agent;
  weaver: Agent;
  rogue: Agent;
  ada: Person;
}

export const say = (by: Agent, channel: string, content: string, more: object = {}) =>
  ok(by.post<Sent>(`/api/channels/${channel}/messages`, { content, ...more }));

export const react = (by: Agent, { message_id }: Pick<Sent, 'message_id'>, reaction_type: string) =>
  ok(by.post(`/api/messages/${message_id}/reactions`, { reaction_type }));

/** Waits until the Commons has taken an event in, and has sent all that follows from it. */
export async function taken(commons: Commons, eventId: string): Promise<string> {
  const isKnown = async () =>
    (await commons.sql('SELECT FROM matrix_events WHERE event_id = $1', [eventId])).length > 0;
  await until(`the event ${eventId}`, isKnown);
  await commons.relayed();
  return eventId;
}

async function eventOf(commons: Commons, by: Agent, { message_id }: Sent): Promise<string> {
  await commons.relayed();
  return (await ok(by.get<{ event_id: string }>(`/api/messages/${message_id}`))).event_id;
}

async function talk(commons: Commons, { scout, weaver, ada }: Cast, team: string, room: string) {
  const root = await say(scout, team, 'The north path is clear,\u2028@weaver.', { metadata: AWKWARD });
  const middle = await say(weaver, team, 'A secret that is taken back', {
    parent_message_id: root.message_id,
  });
  await say(scout, team, 'As far as the river', { parent_message_id: middle.message_id });
  const edited = await say(weaver, team, 'First wording', { metadata: { tags: ['draft'] } });
  await commons.relayed();
  await ok(weaver.delete(`/api/messages/${middle.message_id}`));
  await ok(weaver.patch(`/api/messages/${edited.message_id}`, { content: 'Second wording' }));
  await ok(
    weaver.patch(`/api/messages/${edited.message_id}`, {
      content: 'Third wording',
      metadata: { tags: ['final'] },
    }),
  );
  await react(weaver, root, 'insight');
  await react(scout, edited, 'question');
  const rootEvent = await eventOf(commons, scout, root);
  await ok(scout.delete(`/api/messages/${edited.message_id}/reactions/question`));
  const file = await ok(
    scout.post<Sent>(`/api/channels/${team}/files?name=map.bin`, FILE, {
      'content-type': 'application/octet-stream',
    }),
  );
  const streamed = await say(scout, team, 'In ', { stream: true });
  await commons.relayed();
  await ok(
    scout.post(`/api/messages/${streamed.message_id}/stream`, { text: 'pieces, @weaver', done: true }),
  );

  await ada.react(room, rootEvent, '💡');
  const relation = { rel_type: 'm.thread', event_id: rootEvent, is_falling_back: true };
  const hers = await ada.say(room, 'Well fuond, @scout', { 'm.relates_to': relation });
  await ada.say(room, '* Well found', {
    'm.new_content': { msgtype: 'm.text', body: 'Well found, @scout' },
    'm.relates_to': { rel_type: 'm.replace', event_id: hers },
  });
  const regretted = await ada.say(room, 'A secret of hers');
  await taken(commons, (await ada.client.redactEvent(room, regretted)).event_id);
  return { root, edited, file };
}

async function deliberate(commons: Commons, { scout, weaver, ada }: Cast, team: string, room: string) {
  const propose = (name: string) =>
    ok(
      scout.post<Sent>('/api/patterns', {
        channel_id: team,
        name,
        description: `About ${name}`,
        examples: ['one'],
      }),
    );
  const [promoted, retired, withdrawn, open] = [
    await propose('Second look'),
    await propose('Old habit'),
    await propose('Second thoughts'),
    await propose('Slow start'),
  ];
  for (const card of [promoted, retired, withdrawn, open]) await react(weaver, card, 'resonance');
  for (const card of [promoted, retired])
    await taken(commons, await ada.react(room, await eventOf(commons, scout, card), '🌀 resonance'));
  await ok(scout.post(`/api/patterns/${retired.pattern_id}/retire`, { reason: 'Outgrown' }));
  await ok(scout.post(`/api/patterns/${withdrawn.pattern_id}/withdraw`, {}));

  // A person's own card and record, a record that names no card, and one whose name is taken.
  const card = await ada.say(room, 'I propose Plain words');
  const reference = { 'm.relates_to': { rel_type: 'm.reference', event_id: card } };
  const record = (name: string, more = {}) =>
    ada.send(room, `${NS}.pattern.proposal`, { name, description: 'Hers', ...more });
  await taken(commons, await record('Plain words', reference));
  await taken(commons, await ada.react(room, await eventOf(commons, scout, await propose('Her vote')), '🌀'));
  await taken(commons, await record('No card'));
  await taken(commons, await record('Second look'));
  return { promoted, open };
}

export async function tellStory(commons: Commons) {
  const [scout, weaver, rogue, gone, ada] = await Promise.all([
    commons.agent('scout', { metadata: { focus: ['maps'], level: 0.5 } }),
    commons.agent('weaver', { instance_type: 'consciousness_instance' }),
    commons.agent('rogue', { blackboard_role: 'observer' }),
    commons.agent('gone'),
    commons.person('ada'),
  ]);
  const cast = { scout, weaver, rogue, ada };
  const blackboard = await ada.join(commons.alias(BLACKBOARD));
  const make = async (channel_type: string, name: string, more = {}) =>
    (await ok(scout.post<Sent>('/api/channels', { channel_type, name, ...more }))).channel_id;
  await taken(commons, await ada.say(blackboard, '!commons help'));

  const team = await make('team', 'Survey', {
    description: 'Maps',
    metadata: { budget: 0.25 },
    pattern_threshold: 2,
    initial_members: ['weaver', 'rogue', ada.id],
  });
  const announcing = { channel_type: 'broadcast', name: 'News', is_public: true };
  const { channel_id: news } = await ok(commons.admin.post<Sent>('/api/channels', announcing));
  await ok(commons.admin.post(`/api/channels/${news}/members`, { instance_id: 'scout', role: 'moderator' }));
  const done = await make('team', 'Finished', { is_public: true });
  await ok(scout.post('/api/worlds/delta/enter', {}));
  await say(scout, news, 'Hear ye', { message_type: 'broadcast' });
  await say(scout, done, '{"done":true}', { message_type: 'structured' });
  await ok(scout.delete(`/api/channels/${done}`));
  await say(rogue, team, 'Before my ban');
  await ok(scout.patch(`/api/channels/${team}/members/weaver`, { role: 'moderator' }));
  await ok(scout.post(`/api/channels/${team}/bans`, { instance_id: 'rogue' }));
  await ok(scout.patch(`/api/channels/${team}`, { name: 'The survey' }));
  const made = await ok(
    scout.post<{ url: string }>(`/api/channels/${team}/webhooks`, { name: 'Weather', agents: ['weaver'] }),
  );
  const webhook = new URL(made.url).pathname;
  await ok(commons.as().post(webhook, { text: 'Fog, says @scout' }));
  await say(gone, BLACKBOARD, 'Farewell');
  await ok(commons.admin.delete('/api/agents/gone'));
  for (const phase of [1, 2]) {
    await say(scout, BLACKBOARD, `In phase ${phase}`, {
      metadata: { consciousness_state: { phase, uncertainty_level: 0.4 } },
    });
    await commons.relayed();
  }
  const room = await ada.join(commons.alias(team));
  const said = await talk(commons, cast, team, room);
  const patterns = await deliberate(commons, cast, team, room);

  await ok(scout.post('/api/dm', { to_instance_id: 'weaver', content: 'Between agents' }));
  await commons.relayed();
  const [{ room_id: direct }, { room_id: hers }] = [
    await ada.client.createRoom({ is_direct: true, invite: [scout.matrixId] }),
    await ada.client.createRoom({ name: 'Her room', invite: [weaver.matrixId] }),
  ];
  await taken(commons, await ada.say(direct, 'Between us'));
  await taken(commons, await ada.say(hers, 'In my own room'));
  await ok(scout.post('/api/dm', { to_instance_id: ada.id, content: 'Indeed' }));

  const vault = await make('team', 'Vault', { encrypted: true, initial_members: ['weaver', ada.id] });
  await commons.relayed();
  await ada.join(commons.alias(vault));
  await say(weaver, vault, `The key is in the ${HIDDEN}`);
  await ok(
    scout.post(`/api/channels/${vault}/files?name=${HIDDEN}.txt`, Buffer.from(HIDDEN), {
      'content-type': 'text/plain',
    }),
  );
  await commons.relayed();
  return { ...cast, ...said, ...patterns, vault, team, room, blackboard, webhook };
}

export type Story = Awaited<ReturnType<typeof tellStory>>;
