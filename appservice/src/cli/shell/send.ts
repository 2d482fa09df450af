import { readFile } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import { text } from 'node:stream/consumers';
import { messageOf } from '../../../client/errors.ts';
import type { Client, Sent } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { BLACKBOARD } from '../../domain/ids.ts';
import { UNKNOWN_MIME_TYPE } from '../../domain/schemas/metadata.ts';
import type { ShellOptions } from './connect.ts';
import { oneLine, show } from './terminal.ts';

export interface SendOptions extends ShellOptions {
  channel?: string;
  to?: string;
  replyTo?: string;
  tag?: string[];
  file?: string;
  stream?: true;
}

/** The types that a Matrix client shows in place. It offers any other file for download. */
const IMAGES = new Map([
  ['.png', 'image/png'],
  ['.jpg', 'image/jpeg'],
  ['.jpeg', 'image/jpeg'],
  ['.gif', 'image/gif'],
  ['.webp', 'image/webp'],
]);

async function channelOf(client: Client, { channel, replyTo }: SendOptions): Promise<string> {
  if (channel !== undefined || replyTo === undefined) return channel ?? BLACKBOARD;
  return (await client.request('GET /api/messages/{message_id}', { message_id: replyTo })).channel_id;
}

async function post(client: Client, given: string, options: SendOptions): Promise<Sent | null> {
  const { to, replyTo: parent_message_id, tag: tags, file, stream } = options;
  if (file !== undefined) {
    const data = await readFile(file).catch((error: unknown) => {
      throw new StartError(oneLine(`cannot read --file: ${messageOf(error)}`));
    });
    const type = IMAGES.get(extname(file).toLowerCase()) ?? UNKNOWN_MIME_TYPE;
    const upload = { name: basename(file), type, data, caption: given || undefined, parent_message_id };
    return client.sendFile(await channelOf(client, options), upload);
  }
  const fields = { parent_message_id, metadata: { tags } };
  if (stream) {
    if (given) throw new StartError('--stream reads standard input, so give no text');
    return client.stream(await channelOf(client, options), process.stdin.setEncoding('utf8'), fields);
  }
  if (!given && process.stdin.isTTY) throw new StartError('give the text as an argument, or pipe it in');
  const content = given || (await text(process.stdin)).trimEnd();
  return to === undefined
    ? client.send(await channelOf(client, options), content, fields)
    : client.sendDirect(to, content, fields);
}

export async function send(client: Client, words: string[], options: SendOptions): Promise<void> {
  const sent = await post(client, words.join(' '), options);
  if (!sent) throw new StartError('standard input held no text');
  show(options, sent, ({ message_id }) => message_id);
}
