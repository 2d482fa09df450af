// What Slack's senders post, and how it reads here.
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { CommonsError } from '../../../src/domain/errors.ts';
import { markdown } from '../../../src/domain/markdown.ts';
import { markdownOf } from '../../../src/features/webhooks/slack/payload.ts';

const read = (payload: object) => markdownOf(JSON.stringify(payload));
const html = (text: string) => markdown.renderInline(read({ text }));

test.each([
  [
    '*bold* _italic_ ~gone~ `a &lt; b`',
    '<strong>bold</strong> <em>italic</em> <s>gone</s> <code>a &lt; b</code>',
  ],
  [
    '*<https://ci.test/a_b?x=1&amp;y=(2)|#7 [main]>*',
    '<strong><a href="https://ci.test/a_b?x=1&amp;y=%282%29">#7 [main]</a></strong>',
  ],
  [
    '<https://ci.test> <https://ci.test|a ] b>',
    '<a href="https://ci.test">https://ci.test</a> <a href="https://ci.test">a ] b</a>',
  ],
  ['<!channel> <!here|here> <@U1> <#C1|ops> <!subteam^S1|@oncall>', '@channel @here @U1 #ops @oncall'],
  ['<!date^1700000000^{date}|14 November>', '14 November'],
  [
    'node_cpu_seconds is 2 * 3 at 10:30:00 :fire: :own_emoji:',
    'node_cpu_seconds is 2 * 3 at 10:30:00 🔥 :own_emoji:',
  ],
  ['<javascript:alert(1)|x> <b>', '&lt;javascript:alert(1)|x&gt; &lt;b&gt;'],
  ['&lt;think&gt;shown&lt;/think&gt; &amp;lt', '&lt;think&gt;shown&lt;/think&gt; &amp;lt'],
])('%s', (text, expected) => {
  expect(html(text)).toBe(expected);
});

test('a code block gets lines of its own, and a quotation ends with its line', () => {
  expect(read({ text: '*Log:* ```a *b* &amp; c``` done\n&gt; said\nnext' })).toBe(
    '**Log:**\n```\na *b* & c\n```\ndone\n> said\n\nnext',
  );
});

test('a line that Markdown would take for a heading or a link reads as it does in Slack', () => {
  const lines = ['[ERROR]: failed', 'Report', '------', '# of files: 12', 'Total', '==='];
  expect(markdown.render(read({ text: lines.join('\n') }))).toBe(`<p>${lines.join('<br>\n')}</p>\n`);
});

test('a form in parts is read too', async () => {
  const form = new FormData();
  form.set('channel', '#ops');
  form.set('payload', '{"text": "C++ & é"}');
  expect(markdownOf(await new Response(form).text())).toBe('C++ & é');
});

test("Grafana's alert", () => {
  const title = '[FIRING:1] HighLoad (db-1)';
  const alert = {
    color: '#D63232',
    title,
    fallback: title,
    title_link: 'https://grafana.test/alerting/list',
    pretext: '<!here|here>',
    text: '**Firing**\n\nValue: B=22\nLabels:\n - instance = db-1\nSilence: https://grafana.test/s?m=a_b_c\n',
    image_url: 'https://grafana.test/panel.png',
    footer: 'Grafana v11.2.0',
    footer_icon: 'https://grafana.test/fav32.png',
    ts: 1700000000,
    mrkdwn_in: ['pretext'],
  };
  expect(read({ channel: '#ops', username: 'Grafana', attachments: [alert] }).split('\n')).toEqual([
    '@here',
    '',
    '> 🔴 **[[FIRING:1] HighLoad (db-1)](https://grafana.test/alerting/list)**',
    '> ',
    '> **Firing**',
    '> ',
    '> Value: B=22',
    '> Labels:',
    '>  - instance = db-1',
    '> ',
    '> Silence: https://grafana.test/s?m=a_b_c',
    '> ',
    '> [Image](https://grafana.test/panel.png)',
    '> ',
    '> Grafana v11.2.0',
  ]);
});

test("GitLab's pipeline, which comes as a form", () => {
  const pipeline = {
    fallback: 'shop: Pipeline #12 has passed',
    color: 'good',
    author_name: 'Build user (build)',
    author_link: null,
    title: 'Pipeline #12 has passed in 02:03',
    title_link: 'https://git.test/-/pipelines/12',
    fields: [
      { title: 'Branch', value: '<https://git.test/-/commits/main|main>', short: true },
      { title: 'Jobs', value: 4, short: true },
    ],
    footer: 'shop',
  };
  const form = new URLSearchParams({ payload: JSON.stringify({ text: '', attachments: [pipeline] }) });
  expect(markdownOf(form.toString()).replaceAll(/^> /gm, '')).toBe(
    '🟢 **[Pipeline #12 has passed in 02:03](https://git.test/-/pipelines/12)**\nBuild user (build)\n\n' +
      '**Branch:** [main](https://git.test/-/commits/main)\n**Jobs:** 4\n\nshop',
  );
});

test("blocks, as CircleCI and GitHub's action send them, take the place of the text", () => {
  const text = (type: string, words: string) => ({ type, text: words });
  const runs = [
    text('text', 'Exit '),
    { ...text('text', 'code 1 '), style: { bold: true } },
    { type: 'emoji', name: 'x' },
  ];
  const blocks = [
    { type: 'header', text: text('plain_text', 'Job Failed. :red_circle:') },
    { type: 'section', fields: [text('mrkdwn', '*Job*: test'), text('plain_text', '*as typed*')] },
    { type: 'divider' },
    { type: 'input', element: {} },
    null,
    {
      type: 'rich_text',
      elements: [{ type: 'rich_text_list', elements: [{ type: 'rich_text_section', elements: runs }] }],
    },
    {
      type: 'context',
      elements: [{ type: 'image', image_url: 'https://ci.test/i.png' }, text('mrkdwn', 'main')],
    },
    {
      type: 'actions',
      elements: [
        { type: 'button', text: text('plain_text', 'View Job'), url: 'https://ci.test/7' },
        { type: 'button', text: text('plain_text', 'Retry'), action_id: 'retry' },
      ],
    },
  ];
  expect(read({ text: 'A job failed', blocks }).split('\n\n')).toEqual([
    '**Job Failed. 🔴**',
    '**Job**: test\n\\*as typed\\*',
    '---',
    '- Exit **code 1** ❌',
    'main',
    '[View Job](https://ci.test/7)',
  ]);
  expect(read({ text: 'A job failed', blocks: [{ type: 'input' }] })).toBe('A job failed');
});

test("a script's raw line break and a NUL are taken, and a fallback stands in for nothing else", () => {
  expect(markdownOf('{"text": "one\ntwo\\u0000"}')).toBe('one\ntwo\uFFFD');
  expect(read({ attachments: [{ fallback: 'Only this' }] })).toBe('> Only this');
});

test('any payload gives text or a refusal', async () => {
  const keys = fc.constantFrom(
    'type',
    'text',
    'elements',
    'fields',
    'blocks',
    'attachments',
    'rows',
    'title',
    'url',
  );
  const kinds = fc.constantFrom(
    'section',
    'table',
    'text',
    'link',
    'rich_text_list',
    'constructor',
    '*<a|',
    '```',
  );
  const { part } = fc.letrec((tie) => ({
    part: fc.oneof(
      { maxDepth: 5 },
      fc.oneof(kinds, fc.jsonValue({ maxDepth: 0 })),
      fc.array(tie('part'), { maxLength: 3 }),
      fc.dictionary(keys, tie('part')),
    ),
  }));
  for (const payload of await fc.sample(fc.record({ text: part, blocks: part, attachments: part }), {
    seed: 1,
    numRuns: 300,
  })) {
    const outcome = (() => {
      try {
        return read(payload);
      } catch (error) {
        return error instanceof CommonsError ? error.message : error;
      }
    })();
    expect(outcome).toEqual(expect.stringMatching(/\S/));
  }
});
