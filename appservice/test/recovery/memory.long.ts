// Histories that are larger than the heap which the commands are given.
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { writeExport } from '../../src/moving/file.ts';
import { type Commons, commonsCommand, scratchFolder, startCommons, until } from '../support/index.ts';
import { configOf } from './picture.ts';

const HEAP_MB = 110;
const created_at = new Date(1_700_000_000_000);

const run = (commons: Commons, ...args: string[]) =>
  commonsCommand([...args, '--config', configOf(commons)], {
    env: { NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}` },
  });

async function exportOf(messages: number, bytes: number): Promise<string> {
  async function* records() {
    yield await Promise.resolve({
      ...{
        type: 'channel',
        channel_id: 'big',
        channel_type: 'team',
        name: 'Big',
        description: null,
        metadata: {},
      },
      ...{
        is_persistent: true,
        is_public: true,
        pattern_threshold: null,
        pattern_human_votes: null,
        loop_limit: null,
      },
      ...{ dm_pair: null, created_by: 'system', created_at, archived_at: null, members: [], speakers: [] },
    });
    for (let index = 0; index < messages; index++) {
      yield {
        ...{
          type: 'message',
          message_id: `m${index}`,
          sender_id: 'system',
          sender_type: 'agent',
          message_type: 'text',
        },
        ...{
          content: `Line ${index}`,
          metadata: { filler: String(index).padEnd(bytes, '.') },
          mentions: [],
          reactions: [],
        },
        ...{
          parent: null,
          stream: null,
          file: null,
          is_direct: false,
          hidden_for: [],
          created_at,
          edited_at: null,
        },
      };
    }
  }
  const file = join(scratchFolder(), 'export');
  await writeExport(file, 'old.example', records());
  return file;
}

async function stopped(): Promise<Commons> {
  const commons = await startCommons({ config: { log: { level: 'info' } } });
  await commons.relayed();
  await commons.service.stop();
  return commons;
}

const count = async (commons: Commons) =>
  (await commons.sql("SELECT FROM channel_messages WHERE channel_id = 'big'")).length;

test('a room of 120 MB is imported, rebuilt, verified and exported', async () => {
  const [commons, file] = await Promise.all([stopped(), exportOf(2_400, 50_000)]);
  for (const args of [['import', file], ['rebuild', '--replace'], ['verify'], ['export', `${file}.again`]]) {
    const { code, stderr } = await run(commons, ...args).ended;
    expect({ args, code, stderr }).toMatchObject({ code: 0 });
    expect(await count(commons)).toBe(2_400);
  }
  await commons.stop();
}, 1_800_000);

test('an import of 50,000 messages that is interrupted while it sends says that all is there', async () => {
  const [commons, file] = await Promise.all([stopped(), exportOf(50_000, 100)]);
  const importing = run(commons, 'import', file);
  const isSending = async () =>
    (await commons.sql("SELECT FROM channels WHERE channel_id = 'big' AND room_id IS NOT NULL")).length > 0;
  await Promise.race([until('the room', isSending, { timeoutMs: 900_000 }), importing.ended]);
  const { code, stderr } = await importing.ctrlC();
  expect([code, stderr]).toEqual([
    1,
    expect.stringContaining('the rest reaches Matrix once the Commons runs'),
  ]);
  expect(await count(commons)).toBe(50_000);
}, 1_800_000);
