import { beforeAll, describe, expect, test } from '@jest/globals';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { type Agent, type Api, type Commons, type Fields, ok, startCommons } from '../../support/index.ts';
import {
  BLACKBOARD,
  BROADCAST,
  heard,
  history,
  newChannel,
  NS,
  patternOf,
  promotionsIn,
  propose,
  type Proposed,
  react,
  refusal,
  roomOf,
  say,
  stateOf,
} from '../../support/message-steps.ts';

let commons: Commons;
let author: Agent;
let voter: Agent;

beforeAll(async () => {
  commons = await startCommons({ config: { patterns: { threshold: 1 } } });
  [author, voter] = await Promise.all([commons.agent('author'), commons.agent('voter')]);
});

async function promote(proposal: Proposed): Promise<Proposed> {
  await react(voter, proposal);
  await commons.relayed();
  expect(await statusOf(proposal)).toBe('promoted');
  return proposal;
}

const statusOf = async (proposal: Proposed) => (await patternOf(author, proposal)).status;
const close = (who: Api, how: 'withdraw' | 'retire', { pattern_id }: Proposed, body: Fields = {}) =>
  who.post(`/api/patterns/${pattern_id}/${how}`, body);
const attempt = (who: Api, fields: Fields) => who.post('/api/patterns', { description: 'x', ...fields });
const revise = (who: Api, { channel_id, pattern_id }: Proposed, name: string) =>
  propose(who, channel_id, name, { supersedes: pattern_id });
const namesAt = async (who: Api, path: string) =>
  (await ok(who.get<{ patterns: PatternView[] }>(`/api/patterns${path}`))).patterns.map(({ name }) => name);

test('an old proposal that is promoted comes first in the library', async () => {
  const channel_id = await newChannel(author, [voter]);
  const old = await propose(author, channel_id, 'Long in coming');
  await promote(await propose(author, channel_id, 'Quick'));
  await promote(old);
  for (const sort of ['changed', 'helpful']) {
    const query = `?channel_id=${channel_id}&status=promoted&sort=${sort}&page_size=1`;
    const { pagination } = await ok(author.get<{ pagination: Fields }>(`/api/patterns${query}`));
    expect(await namesAt(author, query)).toEqual(['Long in coming']);
    expect(await namesAt(author, `${query}&cursor=${String(pagination.next_cursor)}`)).toEqual(['Quick']);
  }
});

describe('a proposal', () => {
  test("takes a name that is free among its channel's open and promoted patterns", async () => {
    const channel_id = await newChannel(author, [voter]);
    const first = await propose(author, channel_id, 'Strange Loop');
    const again = () => attempt(voter, { channel_id, name: ' strange  LOOP' });
    expect(await again()).toMatchObject(refusal(409, 'conflict', /^name: /));
    expect(await history(author, channel_id)).toHaveLength(1);
    await propose(author, await newChannel(author), 'Strange Loop');

    await ok(close(author, 'withdraw', first));
    await promote(await propose(author, channel_id, 'Strange Loop'));
    expect(await again()).toMatchObject(refusal(409, 'conflict'));
  });

  test('is refused without a name or a description, and cannot be edited', async () => {
    expect(await attempt(author, {})).toMatchObject(refusal(400, 'invalid_request', /^name: /));
    expect(await attempt(author, { name: 'x', description: ' ' })).toMatchObject(
      refusal(400, 'invalid_request', /^description: /),
    );
    const { message_id } = await propose(author, await newChannel(author), 'Fixed');
    expect(await author.patch(`/api/messages/${message_id}`, { content: 'changed' })).toMatchObject(
      refusal(409, 'conflict', /supersedes/),
    );
  });

  test('is withdrawn by its author or a moderator, and later votes do nothing', async () => {
    const channel = await newChannel(author, [voter]);
    const [mine, theirs] = [await propose(author, channel, 'Mine'), await propose(voter, channel, 'Theirs')];
    await commons.relayed();
    expect(await close(voter, 'withdraw', mine)).toMatchObject(refusal(403, 'forbidden'));
    await ok(close(author, 'withdraw', mine, { reason: 'Too early.' }));
    await ok(close(author, 'withdraw', theirs));
    await react(voter, mine);
    await commons.relayed();
    expect(await patternOf(voter, mine)).toMatchObject({ status: 'withdrawn', closed_reason: 'Too early.' });
    expect(await statusOf(theirs)).toBe('withdrawn');

    const path = `/_matrix/client/v3/rooms/${await roomOf(author, channel)}/messages?dir=b&limit=50`;
    const { chunk } = await ok(commons.bot.get<{ chunk: Fields[] }>(path));
    const records = chunk.filter(({ type }) => type === `${NS}.pattern.proposal`);
    expect(records.map(({ content }) => content)).toEqual([{}, {}]);
  });
});

describe('a revision', () => {
  test("of an open proposal is its author's alone, withdraws it, and starts from zero", async () => {
    const draft = await propose(author, await newChannel(author, [voter], { pattern_threshold: 2 }), 'Draft');
    await react(voter, draft);
    await commons.relayed();
    const supersedes = draft.pattern_id;
    expect(await attempt(voter, { name: 'Draft', supersedes })).toMatchObject(refusal(403, 'forbidden'));
    const revision = await revise(author, draft, 'Draft');
    expect(await patternOf(author, draft)).toMatchObject({ status: 'withdrawn', voters: ['voter'] });
    expect(await patternOf(author, revision)).toMatchObject({ status: 'proposed', supersedes, voters: [] });
  });

  test('of a promoted pattern retires it, but only once it is promoted itself', async () => {
    const original = await promote(await propose(author, await newChannel(author, [voter]), 'Tide'));
    const revision = await revise(author, await revise(author, original, 'Tide'), 'Tide');
    expect(await statusOf(original)).toBe('promoted');
    await promote(revision);
    expect(await statusOf(original)).toBe('retired');
  });

  test('of a withdrawn revision still replaces the promoted pattern behind both', async () => {
    const original = await promote(await propose(author, await newChannel(author, [voter]), 'Ebb'));
    const abandoned = await revise(author, original, 'Ebb');
    await ok(close(author, 'withdraw', abandoned));
    await promote(await revise(author, abandoned, 'Ebb'));
    expect(await statusOf(original)).toBe('retired');
  });
});

describe('the library', () => {
  // The only patterns in a public channel.
  beforeAll(async () => {
    const zeal = {
      description: 'Heat\u001b[2J it.\n# Then\u202E cool it.',
      mathematical_analogy: 'Simulated annealing',
    };
    await promote(await propose(author, BLACKBOARD, 'Zeal', zeal));
    await promote(await propose(author, BLACKBOARD, 'Awe <b>', { examples: ['Annealed steel', 'Stars'] }));
    await propose(voter, BLACKBOARD, 'Maybe', { phenomenology: 'Like cooling steel' });
  });

  test('a moderator retires a pattern with a reason, which Matrix and the thread are told', async () => {
    const channel = await newChannel(author, [voter]);
    const pattern = await propose(author, channel, 'Old Habit');
    const reason = 'It no longer holds.';
    expect(await close(author, 'retire', pattern, { reason })).toMatchObject(refusal(409, 'conflict'));
    await promote(pattern);
    expect(await close(voter, 'retire', pattern, { reason })).toMatchObject(refusal(403, 'forbidden'));
    expect(await close(author, 'retire', pattern)).toMatchObject(refusal(400, 'invalid_request', /^reason/));
    await ok(close(author, 'retire', pattern, { reason }));
    await ok(close(author, 'retire', pattern, { reason }));

    await commons.relayed();
    const state = await stateOf(commons, await roomOf(author, channel), `${NS}.pattern`, pattern.pattern_id);
    expect(state.content).toMatchObject({ status: 'retired', retired_reason: reason });
    expect((await history(voter, channel)).filter(({ content }) => content.includes(reason))).toMatchObject([
      { parent_message_id: pattern.message_id },
    ]);
  });

  test("a private channel's pattern is hidden from everyone else, announcement included", async () => {
    const outsider = await commons.agent('outsider');
    const socket = await outsider.connect();
    const channel = await newChannel(author, [voter]);
    const pattern = await promote(await propose(author, channel, 'Handshake'));
    expect(await promotionsIn(voter, channel, pattern)).toHaveLength(1);
    expect(await promotionsIn(voter, BROADCAST, pattern)).toEqual([]);
    expect(await namesAt(voter, '?q=handshake')).toEqual(['Handshake']);

    for (const who of [outsider, commons.admin]) {
      expect(await who.get(`/api/patterns/${pattern.pattern_id}`)).toMatchObject(refusal(404, 'not_found'));
      expect(await namesAt(who, '')).toEqual(['Maybe', 'Awe <b>', 'Zeal']);
      expect(await namesAt(who, '?q=handshake')).toEqual([]);
      expect(await namesAt(who, '/export')).toEqual(['Awe <b>', 'Zeal']);
    }
    await say(author, BLACKBOARD, 'marker');
    await heard(socket, 'marker');
    expect(JSON.stringify(socket.frames)).not.toContain('Handshake');
  });

  test('it is searched in every field, filtered, and exported by name', async () => {
    const reader = await commons.agent('reader');

    expect(await namesAt(reader, '')).toEqual(['Maybe', 'Awe <b>', 'Zeal']);
    expect(await namesAt(reader, '?q=anneal')).toEqual(['Awe <b>', 'Zeal']);
    expect(await namesAt(reader, '?q=steel&status=promoted')).toEqual(['Awe <b>']);
    expect(await namesAt(reader, '?proposed_by=voter')).toEqual(['Maybe']);
    expect(await namesAt(reader, `?proposed_by=${voter.matrixId}`)).toEqual(['Maybe']);
    expect(await namesAt(reader, '/export')).toEqual(['Awe <b>', 'Zeal']);

    const { body, headers } = await reader.get<string>('/api/patterns/export?format=markdown');
    expect(headers.get('content-type')).toMatch(/^text\/markdown/);
    expect(body.match(/^#.*/gm)).toEqual(['# Pattern library', '## Awe \\<b>', '## Zeal']);
    expect(body).toContain('Heat\\u001b\\[2J it.  \n\\# Then\\u202e cool it.');
    expect(body).toMatch(/- Annealed steel\n- Stars[^]*Simulated annealing[^]*resonance of voter\.\n$/);
  });
});
