// All that the API shows a reader, and running the commands.
import { join } from 'node:path';
import { stringify } from 'yaml';
import { writePrivateFile } from '../../../src/stack/private-file.ts';
import { type Api, type Commons, commonsCommand, type Fields, ok } from '../../support/index.ts';

/** A file of the config that the Commons would start with now. */
export function configOf(commons: Commons): string {
  const file = join(commons.folder, 'job.yaml');
  writePrivateFile(file, stringify(commons.config));
  return file;
}

export const run = (commons: Commons, ...args: string[]) =>
  commonsCommand([...args, '--config', configOf(commons)]);

export async function list(reader: Api, path: string): Promise<Fields[]> {
  const body = await ok(reader.get(`/api/${path}${path.includes('?') ? '&' : '?'}page_size=200`));
  return Object.values(body).find(Array.isArray) as Fields[];
}

const by = (key: string) => (a: Fields, b: Fields) => String(a[key]).localeCompare(String(b[key]));

export async function pictureOf(reader: Api) {
  const channels = [];
  for (const channel of [
    ...(await list(reader, 'channels')),
    ...(await list(reader, 'channels?archived=true')),
  ]) {
    const path = `channels/${String(channel.channel_id)}`;
    const messages = await list(reader, `${path}/messages`);
    for (const message of messages) {
      const about = `messages/${String(message.message_id)}`;
      if (message.edited_at) message.revisions = await list(reader, `${about}/revisions`);
      if (messages.some((other) => other.parent_message_id === message.message_id))
        message.thread = (await list(reader, `${about}/thread`)).map((reply) => reply.content);
    }
    channels.push({
      ...channel,
      members: (await list(reader, `${path}/members`)).sort(by('instance_id')),
      messages,
    });
  }
  return {
    channels: channels.sort(by('channel_id')) as (Fields & { members: Fields[]; messages: Fields[] })[],
    instances: await list(reader, 'instances'),
    states: await list(reader, 'instances/scout/states'),
    removed: await ok(reader.get('/api/instances/gone')),
    patterns: await list(reader, 'patterns'),
    conversations: await list(reader, 'dm/conversations'),
    found: (await list(reader, 'search/messages?q=wording')).map((match) => match.content),
  };
}

/** A copy in which those keys only say whether they have a value. */
export const blurred = <Value>(value: Value, keys: string[]): Value =>
  JSON.parse(
    JSON.stringify(value, (key, part: unknown) => (keys.includes(key) ? part !== null : part)),
  ) as Value;

export const omitting = <Value>(value: Value, keys: string[]): Value =>
  JSON.parse(JSON.stringify(value, (key, part: unknown) => (keys.includes(key) ? undefined : part))) as Value;
