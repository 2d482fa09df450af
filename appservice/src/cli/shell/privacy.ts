// The commands that export or erase a person's data, and those that manage encryption keys.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { escapeControls } from '../../domain/controls.ts';
import { addKey, removeOldKeys } from '../../operations/keys.ts';
import type { ShellOptions } from './connect.ts';
import { download } from './download.ts';
import { oneLine, show } from './terminal.ts';

export type ExportOptions = ShellOptions & { output?: string };
export type EraseOptions = ShellOptions & { yes?: true };

const POLL_MS = 500;

/** Escaping does not change what the JSON parses to. */
export const exportData = (id: string, options: ExportOptions): Promise<void> =>
  download(`/api/instances/${encodeURIComponent(id)}/export`, options, escapeControls);

export async function erase(client: Client, instance_id: string, options: EraseOptions): Promise<void> {
  if (!options.yes) {
    throw new StartError(
      `this erases all that ${oneLine(instance_id)} has written, for good; \`commons data export\` shows it, and --yes goes ahead`,
    );
  }
  let erasure = await client.request('POST /api/instances/{instance_id}/erasure', { instance_id });
  if (!options.json) console.log('Erasing. The Commons goes on with it even if this command is stopped ...');
  while (erasure.stage !== 'done') {
    await sleep(POLL_MS);
    erasure = await client.request('GET /api/instances/{instance_id}/erasure', { instance_id });
  }
  show(options, erasure, ({ redacted, kept, files_kept }) =>
    [
      `Erased here. Events redacted in Matrix: ${redacted}.`,
      ...(files_kept
        ? [
            `Uploads kept, which others' messages name or which may belong to rooms outside the Commons: ${files_kept}.`,
          ]
        : []),
      ...kept.map(({ room_id, events }) =>
        oneLine(
          events === null
            ? `${room_id} cannot be read by the Commons, and may keep some.`
            : `${room_id} keeps ${events}, which only a moderator of that room can redact.`,
        ),
      ),
    ].join('\n'),
  );
  if (erasure.kept.length > 0) process.exitCode = 1;
}

export async function showKeys(client: Client, options: ShellOptions): Promise<void> {
  show(options, await client.request('GET /api/encryption'), ({ key_id: current, keys }) =>
    [
      current === null ? 'There is no key, so direct messages are not encrypted.' : `The key is ${current}.`,
      ...keys.map(({ key_id, records }) => `${(key_id ?? 'unencrypted').padEnd(12)}  ${records} records`),
    ].join('\n'),
  );
}

export function rotateKey(options: ShellOptions): void {
  show(
    options,
    { key_id: addKey(options.home) },
    ({ key_id }) => `The new key is ${key_id}. Start the Commons again, and then run \`commons key prune\`.`,
  );
}

export async function pruneKeys(client: Client, options: ShellOptions): Promise<void> {
  show(
    options,
    { key_id: await removeOldKeys(client, options.home) },
    ({ key_id }) => `Only the key ${key_id} is left.`,
  );
}
