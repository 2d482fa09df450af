import { type Client, CommonsError } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { idInReference } from '../../features/trace/reference.ts';
import type { TraceLine } from '../../features/trace/schemas.ts';
import type { ShellOptions } from './connect.ts';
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
  try {
    const answer = await client.request('GET /api/messages/{message_id}/trace', { message_id });
    show(options, answer, ({ lines }) => lines.map(lineText).join('\n'));
  } catch (error) {
    if (!(error instanceof CommonsError && error.code === 'not_found')) throw error;
    if ((await client.request('GET /api/me')).instance_id !== SYSTEM) throw error;
    throw new StartError(
      `${oneLine(error.message)} The admin token reads only public channels. For a private one, name an agent in it with --as.`,
    );
  }
}
