import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { beforeAll, describe, expect, jest, test } from '@jest/globals';
import { fuzz, type Fuzzed, startFuzzed } from './fuzz.ts';

jest.setTimeout(900_000);

const seed = Number(process.env.FUZZ_SEED ?? 2);
let fuzzed: Fuzzed;

beforeAll(async () => {
  fuzzed = await startFuzzed();
});

describe(`with the seed ${seed}`, () => {
  fuzz(() => fuzzed, { scale: 10, seed });
});

test('a caller who never finishes its headers or its body is cut off', async () => {
  const { url, token } = await fuzzed.commons.agent('dawdler');
  const { hostname, port } = new URL(url);
  async function answerTo(start: string): Promise<string> {
    const connection = connect(Number(port), hostname);
    await once(connection, 'connect');
    connection.write(`POST /api/channels HTTP/1.1\r\nHost: commons\r\n${start}`);
    return text(connection);
  }
  const answers = await Promise.all([
    answerTo('X-Slow: '),
    answerTo(`Authorization: Bearer ${token}\r\nContent-Length: 100\r\n\r\n{`),
  ]);
  expect(answers).toEqual([expect.stringMatching(/^HTTP\/1.1 408/), '']);
}, 120_000);
