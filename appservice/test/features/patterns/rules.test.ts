import { expect, test } from '@jest/globals';
import { reactionTypeOf } from '../../../src/domain/reactions.ts';
import { nameKey } from '../../../src/domain/words.ts';
import { tally, type Vote } from '../../../src/features/patterns/votes.ts';

const rule = { proposed_by: 'author', threshold: 2, human_votes_required: 0 };

const vote = (instance_id: string, more: Partial<Vote> = {}): Vote => ({
  instance_id,
  instance_type: 'agent',
  role: 'member',
  membership: 'join',
  confirmed: true,
  ...more,
});

test.each([
  ['a member', vote('second'), true],
  ['a member who has since left', vote('second', { membership: 'leave' }), true],
  ['the author', vote('author'), false],
  ['the bot', vote('system'), false],
  ['an observer', vote('second', { role: 'observer' }), false],
  ['a banned member', vote('second', { membership: 'ban' }), false],
])('whether the vote of %s decides', (_, second, carried) => {
  expect(tally(rule, [vote('first'), second], () => 'trusted')).toMatchObject({
    carried,
    pending_voters: [],
  });
});

test("a person's vote that Matrix has not confirmed is pending, and is not yet a vote from a person", () => {
  const withPerson = (confirmed: boolean) =>
    tally(
      { ...rule, human_votes_required: 1 },
      [vote('first'), vote('second'), vote('ada', { instance_type: 'human', confirmed })],
      () => 'trusted',
    );
  expect(withPerson(false)).toEqual({ voters: ['first', 'second'], pending_voters: ['ada'], carried: false });
  expect(withPerson(true).carried).toBe(true);
});

test('servers that are only allowed leave the last vote to others, and cast none as people', () => {
  const trustOf = (id: string) => (id.startsWith('@') ? 'allowed' : id === 'gone' ? 'denied' : 'trusted');
  const minted = ['@a:one.org', '@b:two.org', '@c:two.org'].map((id) => vote(id, { instance_type: 'human' }));
  expect(tally(rule, [...minted, vote('gone')], trustOf)).toEqual({
    voters: ['@a:one.org'],
    pending_voters: [],
    carried: false,
  });
  expect(tally(rule, [...minted, vote('local')], trustOf).carried).toBe(true);
  expect(tally({ ...rule, human_votes_required: 1 }, [...minted, vote('local')], trustOf).carried).toBe(
    false,
  );
});

test('resonance is known by its emoji, its word or both, and any other key is kept as it is', () => {
  const spellings = ['🌀', '🌀\uFE0F', 'Resonance', '🌀 resonance', '🌀RESONANCE'];
  expect(new Set(spellings.map(reactionTypeOf))).toEqual(new Set(['resonance']));
  const others = ['❤️', 'No Resonance', '💡 resonance', 'constructor'];
  expect(others.map(reactionTypeOf)).toEqual(others);
});

test('pattern names are the same if they differ only in case or spacing', () => {
  const same = ['Strange Loop', ' strange\u00A0 LOOP ', 'strange_loop', 'StrangeLoop'];
  expect(new Set(same.map(nameKey)).size).toBe(1);
  expect(nameKey('Strange Loop 2')).not.toBe(nameKey('Strange Loop'));
});
