// A fault that silently did nothing would let every test that relies on it pass.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { beforeAll, beforeEach, expect, test } from '@jest/globals';
import { FaultProxy } from './fault-proxy.ts';
import { Api, onCleanup } from './index.ts';
import { reservePorts } from './ports.ts';

let proxy: FaultProxy;
let api: Api;
let reached: string[];

beforeAll(async () => {
  const { base } = await reservePorts();
  const target = createServer((request, response) => {
    reached.push(request.url ?? '');
    response.end(request.headers.authorization);
  });
  await once(target.listen(base, '127.0.0.1'), 'listening');
  onCleanup(() => target.close());
  proxy = await FaultProxy.start(base + 1, base);
  onCleanup(() => proxy.stop());
  api = new Api(`http://127.0.0.1:${base + 1}`, 'right');
});

beforeEach(() => {
  proxy.liftAll();
  reached = [];
});

test('hold keeps a request from the target while others pass', async () => {
  const fault = proxy.hold(({ body }) => body.includes('slow'));
  const held = api.put('/first', { text: 'slow' });
  await fault.struck();
  await api.put('/second', { text: 'quick' });
  fault.lift();
  await held;
  expect(reached).toEqual(['/second', '/first']);
});

test('holdAnswer lets the target act before the caller hears', async () => {
  const fault = proxy.holdAnswer(/^PUT/);
  const held = api.put('/first', {}).then(() => reached.push('answered'));
  await fault.struck();
  await api.get('/second');
  fault.lift();
  await held;
  expect(reached).toEqual(['/first', '/second', 'answered']);
});

test('dropAnswer fails a request that the target acted on, and cut one that it never saw', async () => {
  proxy.dropAnswer(/dropped/, { times: 1 });
  proxy.cut(/cut/);
  await expect(api.put('/dropped', {})).rejects.toThrow();
  await expect(api.put('/cut', {})).rejects.toThrow();
  expect(reached).toEqual(['/dropped']);
  expect((await api.put('/dropped', {})).status).toBe(200);
});

test('refuse answers in place of the target, and matches the decoded path', async () => {
  proxy.refuse(/^GET \/!room$/, { status: 403, body: { errcode: 'M_FORBIDDEN' } });
  expect(await api.get('/%21room')).toMatchObject({ status: 403, body: { errcode: 'M_FORBIDDEN' } });
  expect(reached).toEqual([]);
});

test('rewriteToken lasts until it is lifted', async () => {
  const fault = proxy.rewriteToken(/./, 'wrong');
  expect((await api.get('/')).body).toBe('Bearer wrong');
  fault.lift();
  expect((await api.get('/')).body).toBe('Bearer right');
});
