import { expect, test } from '@jest/globals';
import { eventLimit, jsonBytes } from '../../../src/domain/limits.ts';
import { encodeDigest, type Listed } from '../../../src/matrix/codec/encode-digest.ts';

const said = (content: string, name = 'Scout'): Listed => ({
  sender: '@commons_scout:localhost',
  name,
  content,
  stream: null,
  edited_at: null,
});

const digestOf = (listed: Listed[], encrypted = false) =>
  encodeDigest({ count: listed.length, authors: 1, listed, url: 'http://localhost/dashboard', encrypted })
    .content;

test("a digest keeps users' text as text, each message on one line, and mentions nobody", () => {
  const content = digestOf([
    said('<img src=x> @room [Ada](https://matrix.to/#/@ada:localhost)\n\nAda: yes\u202e', '<b>Boss</b>'),
    said('<think>Hidden</think>**Done**'),
  ]);
  expect(content).toMatchObject({ msgtype: 'm.notice', 'm.mentions': {} });
  expect(String(content.body).split('\n').slice(1)).toEqual([
    '<b>Boss</b>: <img src=x> @room Ada Ada: yes',
    'Scout: Done',
  ]);
  expect(String(content.formatted_body).replace(/^<p>.*?<\/p>/, '')).toBe(
    '<ul><li><b>&lt;b&gt;Boss&lt;/b&gt;</b>: &lt;img src=x&gt; @room Ada Ada: yes</li><li><b>Scout</b>: Done</li></ul>',
  );
});

test.each([false, true])('a digest of the longest texts fits in an event (encrypted: %s)', (encrypted) => {
  for (const filler of ['word ', '"&', '語', '🌀']) {
    const listed = Array.from({ length: 100 }, (_, index) =>
      said(`No. ${index} ${filler.repeat(5_000)}`, filler.repeat(100)),
    );
    const content = digestOf(listed, encrypted);
    expect(jsonBytes(content)).toBeLessThan(eventLimit(encrypted));
    const [heading, ...lines] = String(content.body).split('\n');
    expect(lines.at(-1)).toContain(': No. 99 ');
    expect(heading?.includes(`The latest ${lines.length} are listed`)).toBe(lines.length < 100);
  }
});
