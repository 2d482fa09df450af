import { beforeAll, expect, test } from '@jest/globals';
import { serveAlone } from '../support/alone.ts';
import { Api, emptyDatabase, ok } from '../support/index.ts';
import { openApiFile } from '../support/committed.ts';

/** Clients written for CORE's communication design rely on these. */
const PROMISED = [
  'POST /api/channels',
  'GET /api/channels',
  'GET /api/channels/{channel_id}',
  'DELETE /api/channels/{channel_id}',
  'POST /api/channels/{channel_id}/messages',
  'GET /api/channels/{channel_id}/messages',
  'GET /api/messages/{message_id}',
  'GET /api/messages/{message_id}/thread',
  'POST /api/messages/{message_id}/reactions',
  'POST /api/channels/{channel_id}/read',
  'POST /api/dm',
  'GET /api/dm/{instance_id}',
  'GET /api/dm/conversations',
  'POST /api/channels/{channel_id}/members',
  'DELETE /api/channels/{channel_id}/members/{instance_id}',
  'GET /api/channels/{channel_id}/members',
  'POST /api/instances',
  'GET /api/instances/{instance_id}',
  'GET /api/instances',
  'POST /api/instances/{instance_id}/heartbeat',
  'POST /api/instances/{instance_id}/status',
  'GET /api/search/messages',
  'GET /api/unread',
];

const paths = Object.entries(openApiFile().paths).map(([template, operations]) => ({
  template,
  path: template.replaceAll(/\{\w+\}/g, 'x'),
  methods: Object.keys(operations).map((method) => method.toUpperCase()),
}));

let stranger: Api;

beforeAll(async () => {
  stranger = new Api((await serveAlone(await emptyDatabase())).url);
});

test('the served document is the committed one; if not, run `npm run schema`', async () => {
  expect(await ok(stranger.get('/api/openapi.json'))).toEqual(openApiFile());
});

test('every promised route is documented', () => {
  const documented = paths.flatMap(({ template, methods }) =>
    methods.map((method) => `${method} ${template}`),
  );
  expect(PROMISED.filter((route) => !documented.includes(route))).toEqual([]);
});

test.each(paths)(
  '$template serves its documented methods, and no other',
  async ({ template, path, methods }) => {
    // Only a route that exists asks for a token.
    for (const method of methods) expect((await stranger.request(method, path)).status).toBe(401);

    const other = await stranger.request('OPTIONS', path);
    expect(other.headers.get('allow')).toBe(methods.join(', '));
    // The refusal names the path that matched, which shows that no earlier one hides it.
    expect(other.body).toMatchObject({ error: { message: `${template} takes ${methods.join(', ')}.` } });
  },
);

test('a path that is not documented is not served', async () => {
  expect((await stranger.get('/api/channels/x/nothing')).status).toBe(404);
});
