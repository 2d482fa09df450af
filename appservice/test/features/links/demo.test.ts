import { expect, test } from '@jest/globals';
import { isFree } from '../../../src/stack/addresses.ts';
import { commonsCommand } from '../../support/index.ts';
import { reservePorts } from '../../support/ports.ts';

test('`demo --federated` has two servers share a task and promote its lesson, and leaves nothing running', async () => {
  const { base } = await reservePorts();
  const { stdout, ...outcome } = await commonsCommand(['demo', '--federated', '--base-port', String(base)])
    .ended;
  expect(outcome).toEqual({ code: 0, stderr: '' });
  expect(stdout).toContain(`Continuum, on localhost:${base + 9}, completes step 1`);
  expect(stdout).toContain(`Synthesis, on localhost:${base + 19}, completes step 2`);
  expect(stdout).toContain(
    `localhost:${base + 9} shows the task as completed, with the result: The mean is 12`,
  );
  for (const port of [base + 9, base + 19])
    expect(stdout).toContain(`localhost:${port} shows "Second Opinion" as promoted`);
  expect(stdout).toContain(`@commons_demo_weaver:localhost:${base + 19}`);
  for (let port = base; port < base + 20; port++) expect(await isFree(port)).toBe(true);
});
