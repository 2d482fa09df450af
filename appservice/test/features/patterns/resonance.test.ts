import { beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import {
  type Agent,
  type Commons,
  type Fields,
  ok,
  type Person,
  type Socket,
  startCommons,
} from '../../support/index.ts';
import {
  BLACKBOARD,
  bringIn,
  BROADCAST,
  eventOf,
  heard,
  newChannel,
  NS,
  patternOf,
  promotionsIn,
  propose,
  react,
  read,
  refusal,
  say,
  sendOf,
  stateOf,
} from '../../support/message-steps.ts';

const RECORD = `${NS}.pattern.proposal`;

let commons: Commons;
let author: Agent;
let voters: [Agent, Agent, Agent, Agent];
let socket: Socket;
let ada: Person;
/** A private channel in which two votes promote, with its room. */
let team: string;
let room: string;

beforeAll(async () => {
  commons = await startCommons({ faults: true });
  const agent = (id: string) => commons.agent(id);
  [author, ada, ...voters] = await Promise.all([
    agent('author'),
    commons.person('ada'),
    ...([agent('one'), agent('two'), agent('three'), agent('four')] as const),
  ]);
  socket = await author.connect();
  team = await newChannel(author, voters, { pattern_threshold: 2 });
  room = await bringIn(author, team, ada, 'moderator');
});

beforeEach(() => {
  commons.restoreAfterTest();
});

/** The pattern as the first frame that matches shows it. */
const told = async (event: string, pattern: Fields) =>
  (await socket.waitFor<{ type: string; pattern: PatternView }>({ type: 'pattern', event, pattern })).pattern;

async function settled(proposal: { pattern_id: string }): Promise<PatternView> {
  await commons.relayed();
  return patternOf(author, proposal);
}

describe('promotion', () => {
  test('votes that race promote once, and a repeated vote changes nothing', async () => {
    const blackboard = await ada.join(commons.alias(BLACKBOARD));
    const proposal = await propose(author, BLACKBOARD, 'Sustained Uncertainty', { examples: ['Waiting.'] });
    const { pattern_id, message_id } = proposal;
    const [one, two, three, four] = voters;
    for (const who of [author, one, two, two]) await react(who, proposal);
    expect(await settled(proposal)).toMatchObject({
      status: 'proposed',
      threshold: 3,
      voters: ['one', 'two'],
    });

    const card = await eventOf(author, proposal);
    await Promise.all([react(three, proposal), react(four, proposal), ada.react(blackboard, card, '🌀')]);
    const promoted = await told('promoted', { pattern_id });
    expect(promoted).toMatchObject({ status: 'promoted', resonance_count: 3 });
    await socket.waitFor({ type: 'reaction', message_id, instance_id: ada.id });

    // It is final.
    await ok(one.delete(`/api/messages/${message_id}/reactions/resonance`));
    expect(await author.post(`/api/patterns/${pattern_id}/withdraw`)).toMatchObject(refusal(409, 'conflict'));
    expect(await settled(proposal)).toEqual(promoted);

    expect(socket.all({ type: 'pattern', event: 'promoted', pattern: { pattern_id } })).toHaveLength(1);
    expect(await promotionsIn(author, BLACKBOARD, proposal)).toMatchObject([
      { parent_message_id: message_id },
    ]);
    expect(await promotionsIn(author, BROADCAST, proposal)).toHaveLength(1);
    expect(await ada.history(blackboard, { type: 'm.reaction', sender: two.matrixId })).toHaveLength(1);
    expect(await ada.history(blackboard, { type: `${NS}.pattern` })).toMatchObject([
      {
        sender: commons.botId,
        state_key: pattern_id,
        content: {
          name: 'Sustained Uncertainty',
          examples: ['Waiting.'],
          card,
          proposed_by: author.matrixId,
          voters: [one.matrixId, two.matrixId, expect.any(String)],
        },
      },
    ]);
  });

  test('a vote is pending until Matrix has it', async () => {
    const proposal = await propose(author, team, 'Patience');
    await commons.relayed();
    const held = commons.toSynapse.hold(sendOf('resonance'));
    for (const who of voters.slice(0, 2)) await react(who, proposal);
    await held.struck();
    const waiting = { status: 'proposed', resonance_count: 0, pending_voters: ['one', 'two'] };
    expect(await patternOf(author, proposal)).toMatchObject(waiting);
    held.lift();
    expect(await settled(proposal)).toMatchObject({ status: 'promoted', pending_voters: [] });
  });

  test("a person clicks the bot's chip or reacts to the record, and counts once", async () => {
    const proposal = await propose(author, team, 'One Click', { description: 'It is *easy*.' });
    const { pattern_id } = proposal;
    const event_id = await eventOf(author, proposal);
    await ada.waitFor({ event_id, content: { body: /One Click[^]*easy[^]*0 of 2 votes/ } });
    await ada.waitFor({
      sender: commons.botId,
      content: { 'm.relates_to': { event_id, key: '🌀 resonance' } },
    });
    const record = await ada.waitFor({ type: RECORD, content: { 'm.relates_to': { event_id } } });
    expect(await settled(proposal)).toMatchObject({ voters: [], pending_voters: [] });

    await ada.react(room, record.event_id, '🌀');
    await told('tally', { pattern_id, voters: [ada.id] });
    await ada.react(room, event_id, '🌀 resonance');
    await react(voters[0], proposal);
    expect(await told('promoted', { pattern_id })).toMatchObject({ voters: [ada.id, 'one'] });
  });

  test('the threshold and the votes from people are fixed when a pattern is proposed', async () => {
    const change = (settings: Fields) => ok(author.patch(`/api/channels/${team}`, settings));
    await change({ pattern_threshold: 3, pattern_human_votes: 1 });
    const proposal = await propose(author, team, 'Human Touch');
    await change({ pattern_threshold: 2, pattern_human_votes: 0 });
    for (const who of voters) await react(who, proposal);
    expect(await settled(proposal)).toMatchObject({ status: 'proposed', threshold: 3, resonance_count: 4 });
    await ada.react(room, await eventOf(author, proposal), 'RESONANCE');
    expect(await told('promoted', { pattern_id: proposal.pattern_id })).toMatchObject({ resonance_count: 5 });
  });

  test("a withdrawn vote, a banned member's and an observer's do not count", async () => {
    const [one, two, three, four] = voters;
    const channel = await newChannel(author, voters, { pattern_threshold: 4 });
    const proposal = await propose(author, channel, 'Fickle');
    for (const who of [one, two, three]) await react(who, proposal);
    await react(four, proposal, 'insight');
    expect((await settled(proposal)).voters).toEqual(['one', 'two', 'three']);

    await ok(one.delete(`/api/messages/${proposal.message_id}/reactions/resonance`));
    await ok(author.post(`/api/channels/${channel}/bans`, { instance_id: 'two' }));
    await ok(author.patch(`/api/channels/${channel}/members/three`, { role: 'observer' }));
    const vote = { reaction_type: 'resonance' };
    expect((await three.post(`/api/messages/${proposal.message_id}/reactions`, vote)).status).toBe(403);
    await react(four, proposal);
    expect(await settled(proposal)).toMatchObject({ status: 'proposed', voters: ['four'] });
  });

  test("a promoted pattern's state is restored when it is redacted, and only the bot can write it", async () => {
    const proposal = await propose(author, team, 'Phoenix');
    for (const who of voters.slice(0, 2)) await react(who, proposal);
    await commons.relayed();
    const { event_id, content } = await stateOf(commons, room, `${NS}.pattern`, proposal.pattern_id);
    const path = `/_matrix/client/v3/rooms/${room}/state/${NS}.pattern/${proposal.pattern_id}`;
    expect((await ada.http.put(path, { name: 'Mine' })).status).toBe(403);

    await ada.client.redactEvent(room, event_id);
    const restored = await ada.waitFor(
      (event) => event.state_key === proposal.pattern_id && event.event_id !== event_id,
    );
    expect(restored.content).toEqual(content);
  });
});

describe('proposals from Matrix', () => {
  const record = (name: string, card?: string) =>
    ada.send(room, RECORD, {
      name,
      description: 'From a client.',
      ...(card && { 'm.relates_to': { rel_type: 'm.reference', event_id: card } }),
    });

  test('a record makes its card a proposal, which cannot be edited and which agents promote', async () => {
    const card = await ada.say(room, 'I propose Carded');
    await record('Carded', card);
    const proposal = await told('proposed', { name: 'Carded', proposed_by: ada.id });
    const replace = { rel_type: 'm.replace', event_id: card };
    await ada.say(room, '* no', { 'm.new_content': { body: 'I propose another' }, 'm.relates_to': replace });
    await ada.react(room, card, '🌀');
    await socket.waitFor({ type: 'reaction', message_id: proposal.message_id });
    for (const who of voters.slice(0, 2)) await react(who, proposal);
    expect(await settled(proposal)).toMatchObject({ status: 'promoted', voters: ['one', 'two'] });
    expect(await read(author, proposal)).toMatchObject({ event_id: card, content: 'I propose Carded' });
  });

  test('a record without a card gets one from the bot, and deleting the record withdraws it', async () => {
    const recordId = await record('Cardless');
    const proposal = await told('proposed', { name: 'Cardless', proposed_by: ada.id });
    const event_id = await eventOf(author, proposal);
    await ada.waitFor({ event_id, sender: commons.botId, content: { body: /Cardless[^]*From a client/ } });
    await ada.client.redactEvent(room, recordId);
    await told('withdrawn', { pattern_id: proposal.pattern_id });
  });

  test('resonance with an ordinary message is no vote for a record that names it later', async () => {
    const popular = await ada.say(room, 'Shall we stop for today?');
    const { message } = await heard(socket, 'Shall we stop for today?');
    for (const who of voters.slice(0, 2)) await react(who, message);
    await commons.relayed();
    await record('Smuggled', popular);
    const proposal = await told('proposed', { name: 'Smuggled' });
    expect(await settled(proposal)).toMatchObject({ status: 'proposed', voters: [] });
    expect(proposal.message_id).not.toBe(message.message_id);
  });

  test('a record whose name is taken is answered by the bot', async () => {
    await propose(author, team, 'Taken');
    await record('TAKEN');
    await ada.waitFor({ sender: commons.botId, content: { body: /not opened.*already has the pattern/ } });
  });

  test("a moderator who deletes an agent's card withdraws the proposal, and its text goes too", async () => {
    const metadata = { pattern_proposal: { name: 'Unwelcome', description: 'By message.' } };
    const sent = await say(author, team, 'Here is an idea', { metadata });
    const { event_id } = await ada.waitFor({ type: RECORD, content: { name: 'Unwelcome' } });
    await ada.client.redactEvent(room, await eventOf(author, sent));
    expect(await told('withdrawn', { pattern_id: sent.pattern_id })).toMatchObject({ description: '' });
    await ada.waitFor({ type: 'm.room.redaction', content: { redacts: event_id } });
  });
});
