import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { beforeAll, describe, expect, test } from '@jest/globals';
import type { Sent } from '../../src/domain/schemas/views.ts';
import { type Agent, type Commons, ok, type Person, startCommons, until } from '../support/index.ts';
import {
  clientPath,
  heard,
  historyOf,
  openChannel,
  type Place,
  placeOf,
  read,
  say,
  seenIn,
  shownTo,
  statusOf,
} from '../support/channel-steps.ts';

let commons: Commons;
let scout: Agent, weaver: Agent, outsider: Agent, ada: Person;
let place: Place;

const LIMIT = 300_000;

beforeAll(async () => {
  commons = await startCommons({
    config: { files: { max_bytes: LIMIT } },
    synapse: { max_upload_size: '1M', push: { enabled: true } },
  });
  [scout, weaver, outsider, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('weaver'),
    commons.agent('outsider'),
    commons.person('ada'),
  ]);
  place = await openChannel(scout, [weaver, ada]);
});

describe('files', () => {
  const upload = (by: Agent, query: string, type: string, bytes: Buffer) =>
    by.post<Sent>(`${place.path}/files?${query}`, bytes, { 'content-type': type });

  async function download({ url, token }: { url: string; token: string | undefined }, path: string) {
    const response = await fetch(url + path, { headers: { authorization: `Bearer ${token ?? ''}` } });
    return {
      status: response.status,
      headers: response.headers,
      bytes: Buffer.from(await response.arrayBuffer()),
    };
  }

  async function shareAsPerson(bytes: Buffer, size = bytes.length) {
    const { content_uri: url } = await ok(
      ada.http.post('/_matrix/media/v3/upload', bytes, { 'content-type': 'application/pdf' }),
    );
    return heard(scout, ada, place, 'résumé.pdf', {
      msgtype: 'm.file',
      url,
      info: { mimetype: 'application/pdf', size },
    });
  }

  test.each([
    ['image/png', 'm.image'],
    ['application/json', 'm.file'],
  ])("an agent's %s reaches a person as %s, byte for byte", async (mimetype, msgtype) => {
    const bytes = randomBytes(LIMIT);
    const { message_id } = await ok(upload(scout, 'name=map&caption=The valley', mimetype, bytes));
    const { content } = await shownTo(ada, scout, message_id);
    expect(content).toMatchObject({
      msgtype,
      filename: 'map',
      body: 'The valley',
      info: { mimetype, size: LIMIT },
    });

    const inStore = `/_matrix/client/v1/media/download/${String(content.url).slice('mxc://'.length)}`;
    expect((await download(ada.http, inStore)).bytes.equals(bytes)).toBe(true);
    expect((await download(weaver, `/api/messages/${message_id}/file`)).bytes.equals(bytes)).toBe(true);
  });

  test("a person's file reaches the channel's agents, and no others, until it is deleted", async () => {
    const bytes = randomBytes(1000);
    const { attachment, message_id } = await shareAsPerson(bytes);
    expect(attachment).toMatchObject({ name: 'résumé.pdf', mime_type: 'application/pdf', size: 1000 });
    const path = attachment?.url ?? '';
    const got = await download(weaver, path);
    expect(got.bytes).toEqual(bytes);
    expect(got.headers.get('content-disposition')).toBe("attachment; filename*=UTF-8''r%C3%A9sum%C3%A9.pdf");

    expect(await statusOf(download(outsider, path))).toBe(404);
    expect(await statusOf(upload(outsider, 'name=mine', 'text/plain', bytes))).toBe(404);
    await ok(scout.delete(`/api/messages/${message_id}`));
    expect(await statusOf(download(weaver, path))).toBe(404);
  });

  test('a file over the limit is refused both ways, whatever size it claims', async () => {
    const bytes = randomBytes(LIMIT + 1);
    const before = await historyOf(scout, place);
    expect(await statusOf(upload(scout, 'name=big', 'text/plain', bytes))).toBe(413);
    expect(await historyOf(scout, place)).toHaveLength(before.length);
    expect(await statusOf(download(weaver, (await shareAsPerson(bytes, 10)).attachment?.url ?? ''))).toBe(
      413,
    );
  });

  test('an upload is streamed, so its refusal comes before its bytes do', async () => {
    const headers = { authorization: `Bearer ${scout.token}`, 'content-length': 10_000_000_000 };
    const sending = request(`${commons.url}${place.path}/files?name=huge`, { method: 'POST', headers });
    sending.write('only the beginning');
    const [answer] = (await once(sending, 'response')) as [IncomingMessage];
    sending.destroy();
    expect(answer.statusCode).toBe(413);
  });
});

describe('formatting', () => {
  const HOSTILE = '<script>alert(1)</script> <img src=x onerror=alert(1)> @room [click](javascript:alert(1))';

  const htmlOf = async (id: string) => String((await shownTo(ada, scout, id)).content.formatted_body);

  async function expectHarmless(id: string): Promise<void> {
    const html = await htmlOf(id);
    expect(html).toContain('&lt;script&gt;alert(1)&lt;/script&gt; &lt;img src=x onerror=alert(1)&gt; @room');
    expect(html).toContain('[click](javascript:alert(1))');
    expect(html).not.toMatch(/<script|<img|href="javascript/);
    expect((await shownTo(ada, scout, id)).content['m.mentions']).not.toHaveProperty('room');
  }

  test('a table and a code block are HTML for people, and stay Markdown for agents', async () => {
    const source = '| a | b |\n|---|---|\n| 1 | 2 |\n\n```ts\nif (a < b) go();\n```';
    const id = await say(scout, place, source);
    expect((await shownTo(ada, scout, id)).content).toMatchObject({
      body: source,
      format: 'org.matrix.custom.html',
    });
    expect(await htmlOf(id)).toMatch(/<table>.*<th>a<\/th>.*<td>2<\/td>.*<\/table>/s);
    expect(await htmlOf(id)).toContain('<pre><code class="language-ts">if (a &lt; b) go();\n</code></pre>');
    expect((await read(weaver, id)).content).toBe(source);
  });

  test('reasoning is folded, wakes nobody and stays out of the notification, and agents read it as written', async () => {
    const source = '<think>ask @ada</think> It is \\(2*2\\).';
    const id = await say(scout, place, source);
    const { content } = await shownTo(ada, scout, id);
    expect([content.body, content['m.mentions']]).toEqual(['It is \\(2*2\\).', {}]);
    expect(content.formatted_body).toMatch(/^It is <span data-mx-maths="2\*2">.*\n<details>[^]*ask @ada/);
    expect((await read(weaver, id)).content).toBe(source);
  });

  test("a person's formatted message reaches agents as its text", async () => {
    const formatted = {
      format: 'org.matrix.custom.html',
      formatted_body: '<b>bold</b><script>alert(1)</script>',
    };
    const message = await heard(weaver, ada, place, '**bold**', formatted);
    expect(message.content).toBe('**bold**');
    expect(JSON.stringify(message)).not.toContain('script');
  });

  test('scripts, handlers, @room and script links stay text in a message and in a pattern, and wake nobody', async () => {
    await expectHarmless(await say(scout, place, HOSTILE));
    const proposal = { channel_id: place.id, name: HOSTILE, description: HOSTILE, examples: [HOSTILE] };
    await expectHarmless((await ok(scout.post<Sent>('/api/patterns', proposal))).message_id);

    await say(scout, place, '@ada this one is for you');
    const highlights = await until('a highlight', async () => {
      const { notifications } = await ok(
        ada.http.get<{ notifications: unknown[] }>(`${clientPath('notifications')}?only=highlight`),
      );
      return notifications.length > 0 && notifications;
    });
    expect(highlights).toMatchObject([{ event: { content: { body: '@ada this one is for you' } } }]);
  });

  test('they stay text in a name too, wherever it is shown', async () => {
    const blackboard = await placeOf(scout, 'blackboard_global');
    await ada.join(blackboard.room);
    await seenIn(scout, blackboard, ada);
    await commons.agent('mallory', { instance_name: HOSTILE });

    const [welcome] = await historyOf(scout, blackboard, 'addressed_to=mallory');
    await expectHarmless(welcome?.message_id ?? '');
    await expectHarmless(await say(scout, blackboard, 'hello @mallory'));
  });

  test.each([
    ['# Loud', '<h1>Loud</h1>'],
    ['> Quoted', '<blockquote><p>Quoted</p></blockquote>'],
    ['- Listed', '<ul><li>Listed</li></ul>'],
    ['1. First', '<ol><li>First</li></ol>'],
    ['---', '<hr>'],
    ['```\nUnclosed', '<pre><code>Unclosed</code></pre>'],
  ])('a description like %j is formatted inside the quotation on its card', async (description, shown) => {
    const proposal = { channel_id: place.id, name: `About ${description.replace('\n', '')}`, description };
    const html = await htmlOf((await ok(scout.post<Sent>('/api/patterns', proposal))).message_id);
    expect(html.replaceAll('\n', '')).toContain(`</h4><blockquote>${shown}</blockquote><p>○○○`);
  });
});
