import { bold, list } from '../../domain/announcements.ts';
import { unquoted } from '../../domain/commands.ts';
import { quoted } from '../../domain/errors.ts';
import { bullets, type Command, type Invocation, mistake } from '../../matrix/commands/command.ts';
import { getInstances } from '../../store/instances.ts';
import { listChannelWebhooks, revokeWebhook } from './incoming.ts';
import type { WebhookView } from './schemas.ts';

const HOW_TO_ADD =
  "A webhook's address is a secret, so it is never shown in a room. A moderator can add one under Webhooks in the dashboard.";

async function describe({ as }: Invocation, { name, agents, unreached }: WebhookView): Promise<string> {
  const chosen = await getInstances(as('listInstances').db, agents);
  const names = chosen.map(
    (one) =>
      bold(one.instance_name) + (unreached.includes(one.instance_id) ? ' (which does not hear it now)' : ''),
  );
  return `${bold(name)} wakes ${list(names) || 'no agent'}`;
}

export const webhook: Command = {
  takes: '[revoke NAME]',
  does: "list this room's webhooks, or revoke one",
  // Each Commons has webhooks of its own.
  concerns: ({ as }) => Promise.resolve(as('getMe').by),
  async run(invocation) {
    const { as, channelId, rest } = invocation;
    const [, verb = '', given = ''] = /^(\S*)\s*(.*)$/s.exec(rest) ?? [];
    if (/^(add|create|new)$/i.test(verb)) return HOW_TO_ADD;
    const { webhooks } = await listChannelWebhooks(as('listChannelWebhooks'), channelId);
    if (/^(list)?$/i.test(verb)) {
      const lines = await Promise.all(webhooks.map((one) => describe(invocation, one)));
      return lines.length > 0 ? bullets(lines, lines.length) : `This room has no webhook. ${HOW_TO_ADD}`;
    }
    if (!/^(revoke|remove|delete)$/i.test(verb) || given === '') throw mistake('Name the webhook to revoke.');
    const name = unquoted(given);
    const [found, ...others] = webhooks.filter((one) => one.name.toLowerCase() === name.toLowerCase());
    if (!found) throw mistake(`This room has no webhook called ${quoted(name)}.`);
    if (others.length > 0) return `Several webhooks are called ${bold(name)}. Revoke one in the dashboard.`;
    await revokeWebhook(as('revokeWebhook'), channelId, found.webhook_id);
    return `${bold(found.name)} is revoked. Its address takes nothing more.`;
  },
};
