import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import { isCommand } from '../../../src/domain/commands.ts';
import { type CreatedWebhook, WEBHOOK_LIMITS } from '../../../src/features/webhooks/schemas.ts';
import { ack, enter, nextItem, say, take, team } from '../../support/agent-steps.ts';
import { Command } from '../../support/command.ts';
import { findAlertmanager } from '../../support/find-tools.ts';
import { Api, type Fields, ok, onTestEnd, scratchFolder, until } from '../../support/index.ts';
import { reservePorts } from '../../support/ports.ts';
import { command, heard } from '../tasks/chat.ts';
import { ada, commons, postsOf, webhookCommand } from './setting.ts';

const pathOf = (channel: string) => `/api/channels/${channel}/webhooks`;

const add = (maker: Api, channel: string, more: Fields = {}) =>
  ok(maker.post<CreatedWebhook>(pathOf(channel), { name: 'Alerts', ...more }));

/** The status and the body. */
async function send({ url }: { url: string }, payload: unknown): Promise<string> {
  const { status, body } = await new Api(url).post<string>('', payload);
  return `${status} ${body}`;
}

async function ownTeam(name: string, more: Fields = {}) {
  const owner = await commons.agent(name);
  return { owner, channel: await team(owner, [], more) };
}

export function incomingTests(): void {
  test('the real Alertmanager, with the example, reports an alert and its end to an agent', async () => {
    const { owner, channel } = await ownTeam('oncall');
    const printed = await webhookCommand('add', channel, 'Alertmanager', '--wake', 'oncall,oncall');
    const [folder, ports] = [scratchFolder(), await reservePorts()];
    const example = readFileSync(join(packageRoot, 'examples/alertmanager.yml'), 'utf8');
    writeFileSync(join(folder, 'url'), /http\S+/.exec(printed)?.[0] ?? printed);
    writeFileSync(
      join(folder, 'config.yml'),
      example
        .replace('/etc/alertmanager/commons-webhook', join(folder, 'url'))
        .replace('group_wait: 1s', 'group_wait: 0s\n  group_interval: 1s'),
    );
    const address = `127.0.0.1:${ports.base}`;
    const alertmanager = new Command([
      await findAlertmanager(),
      ...[`--config.file=${folder}/config.yml`, `--storage.path=${folder}`, '--cluster.listen-address='],
      ...[`--web.listen-address=${address}`, '--web.external-url=http://alerts.test'],
    ]);
    onTestEnd(async () => {
      await alertmanager.signal('SIGTERM');
      ports.release();
    });
    const alert = {
      labels: { alertname: 'DiskFull', severity: 'critical', instance: 'db_1' },
      annotations: { summary: 'Only 2% is free', runbook_url: 'https://wiki.test/disk' },
    };
    const report = (more: Fields) =>
      fetch(`http://${address}/api/v2/alerts`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify([{ ...alert, ...more }]),
      });
    await until('Alertmanager', () => report({}).then((answer) => answer.ok), {
      seen: () => alertmanager.output,
    });

    const { message } = await nextItem(owner);
    expect(message.sender_name).toBe('Alertmanager');
    expect(message.content).toMatch(
      /^> 🔴 \*\*\[\[FIRING:1\] DiskFull \(db_1 critical\)\]\(http:\/\/alerts.test\/#\/alerts/,
    );
    expect(message.content).toContain('**critical** on `db_1`: Only 2% is free');
    expect(message.content).toContain('[Runbook 📗](https://wiki.test/disk)');
    await report({ endsAt: new Date() });
    expect((await nextItem(owner)).message.content).toMatch(/^> 🟢 \*\*\[\[RESOLVED\]/);
    expect(alertmanager.output).not.toMatch(/level=error|notify.*failed/i);

    expect(await webhookCommand('list')).toMatch(/Alertmanager, posts in \S+, wakes oncall, last used/);
    expect(await webhookCommand('revoke', 'alertmanager')).toBe('Revoked Alertmanager.\n');
  });

  test('it posts under its own name, wakes only the chosen, commands nothing, and a person can revoke it', async () => {
    const [owner, chosen, other] = await Promise.all([
      commons.agent('keeper'),
      commons.agent('chosen'),
      commons.agent('other'),
    ]);
    const channel = await team(owner, [chosen, other, ada]);
    const room = await enter(commons, ada, channel, owner);
    await ok(owner.post(`/api/channels/${channel}/members`, { instance_id: ada.id, role: 'member' }));
    const webhook = await add(owner, channel, { name: 'Builds', agents: [chosen.id] });
    const text = `!commons pause @other <!channel> @room @ada ${other.matrixId}`;
    expect(await send(webhook, { text, username: 'ada', channel: '#elsewhere' })).toBe('200 ok');

    const { message } = await nextItem(chosen);
    expect(message).toMatchObject({
      sender_id: webhook.webhook_id,
      sender_name: 'Builds',
      mentions: [chosen.id],
    });
    const { sender, content } = await ada.waitFor({ room_id: room, content: { body: /commons pause/ } });
    await ada.waitFor({ room_id: room, state_key: sender, content: { displayname: 'Builds' } });
    expect(content).toMatchObject({ msgtype: 'm.notice', 'm.mentions': { user_ids: [chosen.matrixId] } });
    expect(content.formatted_body).toMatch(/: !commons pause @other @channel.*>webhook</s);
    // Another Commons in the room goes by the body.
    expect(isCommand(String(content.body))).toBe(false);

    expect((await command(ada, room, '!commons webhook')).answer).toBe('- **Builds** wakes **chosen**');
    expect([await take(other), await take(owner)]).toEqual([[], []]);
    expect((await ok(owner.get('/api/pauses'))).pauses).toEqual([]);
    expect((await command(ada, room, '!commons who')).answer).not.toContain('Builds');
    expect((await command(ada, room, '!commons webhook revoke builds')).answer).toContain(
      'need the role moderator',
    );
    await ok(owner.post(`/api/channels/${channel}/members`, { instance_id: ada.id, role: 'moderator' }));
    expect((await command(ada, room, '!commons webhook revoke builds')).answer).toContain('is revoked');
    expect(await send(webhook, { text: 'Again' })).toMatch(/^404 no_service/);
    await ada.waitFor({ room_id: room, state_key: sender, content: { membership: 'leave' } });
    expect(await postsOf(owner, channel, webhook.webhook_id)).toHaveLength(1);

    const secret = webhook.url.split('/').at(-1) ?? '';
    const stored = await commons.sql('SELECT * FROM incoming_webhooks, audit_log');
    expect(commons.service.log() + JSON.stringify(stored)).not.toContain(secret);
  });

  test('it is no agent: it gets no token, no message and no inbox item, and its alerts make no loop', async () => {
    const { owner, channel } = await ownTeam('answerer', { loop_limit: 2 });
    const webhook = await add(owner, channel, { agents: [owner.id] });
    const id = webhook.webhook_id;
    for (const text of ['One', 'Two', 'Three']) {
      await send(webhook, { text });
      const item = await nextItem(owner);
      await say(owner, channel, 'On it', { parent_message_id: item.message.message_id });
      await ack(owner, item);
    }
    expect(await commons.sql('SELECT FROM inbox_items WHERE instance_id = $1', [id])).toEqual([]);
    const refusals = await Promise.all([
      commons.admin.post(`/api/instances/${id}/tokens`, {}),
      commons.admin.post('/api/instances', { instance_id: id, instance_name: 'x', instance_type: 'agent' }),
      owner.post('/api/dm', { to_instance_id: id, content: 'Hello' }),
      owner.post('/api/tasks', { description: 'Work', agents: [id] }),
    ]);
    for (const { body } of refusals) expect(JSON.stringify(body)).toContain('is no agent');
    expect(JSON.stringify(await ok(commons.admin.get('/api/agents')))).not.toContain(id);

    await ok(owner.put(`/api/instances/${owner.id}/senders`, { senders: [ada.id] }));
    expect((await ok(owner.get(pathOf(channel)))).webhooks).toMatchObject([{ unreached: [owner.id] }]);
  });

  test('bad input is refused with its cause, a long text is cut, and a flood is held back', async () => {
    const { owner, channel } = await ownTeam('careful');
    const outside = await owner.post(pathOf(channel), { name: 'CI', agents: ['agent_reasoning'] });
    expect(JSON.stringify(outside.body)).toContain('is not in that channel');
    const repeat = () =>
      ok(owner.post<CreatedWebhook>(pathOf(channel), { name: 'CI' }, { 'idempotency-key': 'once' }));
    const webhook = await repeat();
    expect(await repeat()).toEqual(webhook);

    expect(await send(webhook, '{"text": ')).toMatch(/^400 invalid_payload: The payload is not valid JSON/);
    expect(await send(webhook, 'text=hello')).toMatch(/^400 invalid_payload: Send JSON/);
    expect(await send(webhook, { text: ' ' })).toMatch(/^400 no_text/);
    expect(await send(webhook, { text: 'x'.repeat(600_000) })).toMatch(/^413 too_large/);
    expect(await send(webhook, { blocks: Array(6_000).fill({}) })).toMatch(/^413 too_large/);
    expect(await send({ url: `${webhook.url}x` }, { text: 'Hello' })).toMatch(/^404 no_service/);
    expect(
      await send(webhook, `payload=${encodeURIComponent(JSON.stringify({ text: 'é'.repeat(70_000) }))}`),
    ).toBe('200 ok');
    const [long] = await postsOf(owner, channel, webhook.webhook_id);
    expect(long?.content).toMatch(/^é{9000,}…\n\n.*too long/);

    // Refused posts count too, and cost the homeserver nothing.
    const flood = await Promise.all(
      Array.from({ length: 2 * WEBHOOK_LIMITS.burst }, () => send(webhook, {})),
    );
    expect(flood).toContainEqual(expect.stringMatching(/^429 rate_limited/));
    expect(await send(await add(owner, channel), { text: 'Another' })).toBe('200 ok');
  });

  test("it outlasts a team's pause, and stops with its maker's pause, its maker's leaving, a kick and an archive", async () => {
    const [owner, maker] = await Promise.all([commons.agent('lead'), commons.agent('maker')]);
    const channel = await team(owner, [maker, ada]);
    const room = await enter(commons, ada, channel, owner);
    const members = `/api/channels/${channel}/members`;
    await ok(owner.post(members, { instance_id: maker.id, role: 'moderator' }));
    const [ofMaker, kicked, last] = [
      await add(maker, channel, { name: 'Deploys' }),
      await add(owner, channel),
      await add(owner, channel),
    ];
    const text = { text: 'News' };

    await ok(commons.admin.post('/api/pause', { channel_id: channel }));
    expect(await send(ofMaker, text)).toBe('200 ok');
    await ok(commons.admin.post('/api/resume', { channel_id: channel }));
    await ok(owner.post('/api/pause', { channel_id: channel, instance_id: maker.id }));
    expect(await send(ofMaker, text)).toMatch(/^403 action_prohibited: .* is paused/);
    await ok(owner.delete(`${members}/${maker.id}`));
    expect(await send(ofMaker, text)).toMatch(/^404/);
    expect(await heard(ada, room, /is revoked/)).toContain('Deploys');

    await ok(owner.delete(`${members}/${kicked.webhook_id}`));
    expect(await send(kicked, text)).toMatch(/^404/);
    await ok(owner.delete(`/api/channels/${channel}`));
    expect(await send(last, text)).toMatch(/^410 channel_is_archived/);
    await ok(owner.delete(`${pathOf(channel)}/${last.webhook_id}`));
    expect(await send(last, text)).toMatch(/^404/);
  });

  test("in an encrypted channel its text is encrypted, and its maker's export and erasure reach it", async () => {
    const { owner, channel } = await ownTeam('private', { encrypted: true });
    const webhook = await add(owner, channel, { name: 'Payroll', agents: [owner.id] });
    expect(await send(webhook, { text: 'zqsalary' })).toBe('200 ok');
    expect((await nextItem(owner)).message.content).toBe('zqsalary');
    await commons.relayed();
    const [{ event_id } = {}] = await postsOf(owner, channel, webhook.webhook_id);
    expect(await commons.synapseSql('SELECT type FROM events WHERE event_id = $1', [event_id])).toEqual([
      { type: 'm.room.encrypted' },
    ]);

    const exported = await ok(owner.get(`/api/instances/${owner.id}/export`));
    expect(exported.webhooks).toMatchObject([{ name: 'Payroll', channel_id: channel }]);
    await ok(commons.admin.post(`/api/instances/${owner.id}/erasure`));
    await until(
      'the erasure',
      async () => (await ok(commons.admin.get(`/api/instances/${owner.id}/erasure`))).stage === 'done',
    );
    expect(await send(webhook, { text: 'More' })).toMatch(/^404/);
    expect(await commons.sql("SELECT FROM instance_presence WHERE instance_name = 'Payroll'")).toEqual([]);
  });
}
