import type { Client } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { idInReference } from '../../features/trace/reference.ts';
import type { TraceLine } from '../../features/trace/schemas.ts';
import { explainingAccess, type ShellOptions } from './connect.ts';
import { oneLine, show } from './terminal.ts';

const lineText = ({ state, rule, text, at }: TraceLine): string => {
  const notes = [rule, at && `${at.slice(0, 19)}Z`].filter(Boolean).join(', ');
  return `${state.replace('_', ' ').padEnd(10)} ${oneLine(text)}${notes && ` (${notes})`}`;
};

export async function trace(client: Client, pasted: string, options: ShellOptions): Promise<void> {
  const message_id = idInReference(pasted);
  if (message_id === null) {
    throw new StartError(
      "give a message's id, a Matrix event's id or a link to a message, in single quotes so that the shell leaves its $ alone",
    );
  }
  const request = client.request('GET /api/messages/{message_id}/trace', { message_id });
  show(options, await explainingAccess(client, request), ({ lines }) => lines.map(lineText).join('\n'));
}
