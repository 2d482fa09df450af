import { expect, test } from '@jest/globals';
import { until } from '../support/index.ts';
import { newChannel, patternOf, propose, react } from '../support/message-steps.ts';
import { commons, host, questionIn, requestsTo, tell } from './setting.ts';

test("a hosted agent is given the team's patterns, and reports only one that its model used", async () => {
  await host('gardener', ({ prompt }) =>
    questionIn(prompt).includes('sour') ? 'Turn it weekly.\n\nPatterns used: 1' : 'In the shade.',
  );
  const [author, voter] = await Promise.all([commons.agent('composter'), commons.agent('digger')]);
  const members = { pattern_threshold: 1, initial_members: [voter.id, 'friend', 'gardener'] };
  const description = 'Turn the compost heap every week, or it goes sour.';
  const proposal = await propose(author, await newChannel(author, [], members), 'Air', { description });
  await react(voter, proposal);
  await until('the promotion', async () => (await patternOf(author, proposal)).status === 'promoted');

  expect(await tell('gardener', 'Why is my compost heap sour?')).toMatchObject({
    content: 'Turn it weekly.',
    metadata: { patterns_used: [proposal.pattern_id] },
  });
  expect((await tell('gardener', 'Where does a compost heap go?')).metadata).not.toHaveProperty(
    'patterns_used',
  );
  expect(requestsTo('gardener').map(({ prompt }) => prompt)).toEqual(
    Array<unknown>(2).fill(expect.stringMatching(/The team's advice.*> Turn the compost heap/s)),
  );
});
