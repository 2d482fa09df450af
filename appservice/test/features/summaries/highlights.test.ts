import { expect, test } from '@jest/globals';
import { highlightsOf } from '../../../src/features/summaries/highlights.ts';

const said = (content: string, responses = 0) => ({ content, responses });
const picks = (messages: ReturnType<typeof said>[], limit: number) =>
  highlightsOf(messages, limit).map((one) => one.content);

test('the few messages with news are found among hundreds that repeat, and keep their order', () => {
  const noise = (from: number) =>
    Array.from({ length: 200 }, (_, index) => said(`job ${from + index} status ok`));
  const news = ['The database is refusing connections', 'We decided to roll back the release'];
  const found = picks([...noise(0), said(String(news[0])), ...noise(200), said(String(news[1]))], 5);
  expect(found.filter((text) => !text.startsWith('job'))).toEqual(news);
  expect(found.length).toBeLessThanOrEqual(3);
});

test('of two messages that say as much, the one that members responded to is chosen', () => {
  expect(picks([said('red green blue'), said('north south west', 2), said('ok')], 1)).toEqual([
    'north south west',
  ]);
});

test('messages without words give no highlights', () => {
  expect(picks([said('👍'), said('…'), said('42')], 2)).toEqual([]);
});
