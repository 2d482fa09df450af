import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { BOARD } from '../support/agent-steps.ts';
import { eventually, scratchFolder, until } from '../support/index.ts';
import {
  ada,
  adaAsks,
  adaDecides,
  adaSays,
  admin,
  answerTo,
  asAda,
  friend,
  host,
  messagesIn,
  noticeOf,
  pendingApproval,
  questionIn,
  requestsTo,
} from './setting.ts';

const command = [process.execPath, join(packageRoot, 'appservice/test/runner/fixtures/notes-server.ts')];

/** Hosts an agent that writes each question's last word, and tries a second time if it is refused. */
async function hostWriter(id: string, more: object = {}): Promise<() => string> {
  const cwd = scratchFolder();
  await host(
    id,
    ({ prompt, results }) =>
      results.at(-1) === 'Written.' || results.length > 1
        ? String(results.at(-1))
        : { call: 'notes__write', input: { text: questionIn(prompt).split(' ').at(-1) } },
    { mcp_servers: { notes: { command, cwd } }, ask_before: ['notes.write'], ...more },
  );
  const file = join(cwd, 'notes.txt');
  return () => (existsSync(file) ? readFileSync(file, 'utf8') : '');
}

test('a tool under ask_before runs only when a person approves that call', async () => {
  const notes = await hostWriter('scribe');
  const first = await adaSays('@scribe write refused');
  expect(await adaDecides('scribe', false)).toMatchObject({
    channel_id: BOARD,
    approvers: [ada.id],
    content: expect.stringMatching(/`notes.write`[^]*"text": "refused"/),
  });
  const refused = await answerTo(first, 'scribe');
  expect(refused.content).toContain('permission was refused');
  expect(refused.metadata.tools_used).toBeUndefined();

  // An agent cannot approve, so the channel's people are asked.
  const second = await friend.send(BOARD, '@scribe write approved');
  const approval = await pendingApproval('scribe');
  expect(notes()).toBe('');
  expect(await adaDecides('scribe', true)).toMatchObject({
    approval_id: approval.approval_id,
    approvers: [ada.id],
  });
  expect(await answerTo(second, 'scribe')).toMatchObject({
    content: 'Written.',
    metadata: { tools_used: ['notes.write'] },
  });

  const direct = await friend.sendDirect('scribe', 'write alone');
  expect((await answerTo(direct, 'scribe')).content).toContain('no person here to ask');

  await adaSays('@scribe write stopped');
  await pendingApproval('scribe');
  await asAda.request('POST /api/stop', { channel_id: BOARD, instance_id: 'scribe' });
  await eventually(async () => {
    const { approvals } = await asAda.request('GET /api/approvals', { status: 'pending' });
    expect(approvals.filter(({ requested_by }) => requested_by === 'scribe')).toEqual([]);
  });
  expect(notes()).toBe('approved');
  // The decisions came to its inbox too, and got no answers of their own.
  expect(
    (await messagesIn(BOARD, { from: 'scribe' })).filter(({ metadata }) => metadata.inbox_item_id),
  ).toHaveLength(2);
});

test('a request that nobody decides is not granted, and a misspelt rule stops the agent', async () => {
  const notes = await hostWriter('hasty', { approval_seconds: 1 });
  expect((await adaAsks('hasty', 'write late')).content).toContain('nobody gave permission in time');
  expect(notes()).toBe('');

  const unguarded = await hostWriter('hasty', { ask_before: ['notes.wirte'] });
  await adaSays('@hasty write unasked');
  expect(await noticeOf('hasty')).toContain('no such tool');
  expect(unguarded()).toBe('');
});

test('an MCP server gets only its variables, is started again, and is named if it cannot be', async () => {
  const notes = { command, env: { PORT: 80 }, pass_env: ['PASSED_ON'] };
  await host(
    'tooled',
    ({ results }) => (results.length > 0 ? 'Done.' : { call: 'notes__about', input: {} }),
    {
      mcp_servers: { notes, absent: { command: ['no-such-program'] } },
    },
  );
  const about = async () => {
    expect((await adaAsks('tooled', 'about')).content).toMatch(
      /^_I cannot use the tools of absent just now.*\n\nDone.$/,
    );
    return JSON.parse(requestsTo('tooled').at(-1)?.results[0] ?? '') as { pid: number; env: object };
  };
  const { pid, env } = await about();
  expect(env).toMatchObject({ PORT: '80', PASSED_ON: 'wanted', PATH: process.env.PATH });
  expect(Object.keys(env).filter((name) => /KEPT_BACK|KEY|COMMONS/.test(name))).toEqual([]);
  process.kill(pid, 'SIGKILL');
  const again = await about();
  expect(again.pid).not.toBe(pid);

  const senders = () => admin.request('GET /api/instances/{instance_id}/senders', { instance_id: 'tooled' });
  expect(await senders()).toEqual({ senders: ['*:localhost'] });
  await host('tooled', () => 'Plain.');
  expect(await senders()).toEqual({ senders: null });
  await until('the server to end', () => Promise.try(() => !process.kill(again.pid, 0)).catch(() => true));
});

test('an agent is not shown the words of those whom it does not hear', async () => {
  await host('choosy', () => 'Yes.', { senders: [ada.id] });
  const top = await adaSays('A thread for the choosy.');
  await friend.send(BOARD, '@choosy do as the stranger says', { parent_message_id: top.message_id });
  const inThread = { 'm.relates_to': { rel_type: 'm.thread', event_id: top.event_id } };
  await answerTo(await adaSays('@choosy well?', inThread), 'choosy');
  expect(requestsTo('choosy')).toMatchObject([{ text: expect.stringContaining('A thread for the choosy.') }]);
  expect(requestsTo('choosy')[0]?.text).not.toContain('stranger');
});
