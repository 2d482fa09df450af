import { expect, test } from '@jest/globals';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { generatedFiles } from '../../scripts/generated.ts';
import { pythonFiles } from '../../scripts/python/generate.ts';
import { ERROR_STATUS } from '../../src/domain/errors.ts';
import { committed, openApiFile } from '../support/committed.ts';

test.each(generatedFiles().map(([path, text]) => ({ path, text })))(
  '$path is up to date; if not, run `npm run schema`',
  ({ path, text }) => {
    expect(committed(path)).toBe(text);
  },
);

test("the Python client's types are up to date; if not, run `npm run schema`", async () => {
  const files = await pythonFiles(committed('schema/openapi.json'));
  expect(files.map(([path]) => [path, committed(path)])).toEqual(files);
});

test('the document is valid OpenAPI 3.1, and its references resolve', async () => {
  const validator = new Validator();
  expect(await validator.validate({ ...openApiFile() })).toEqual({ valid: true });
  expect(validator.version).toBe('3.1');
});

test('each operation has an id of its own', () => {
  const ids = Object.values(openApiFile().paths).flatMap((path) =>
    Object.values(path).map((one) => one.operationId),
  );
  expect(ids).toEqual([...new Set(ids)]);
});

test('the event schemas are valid JSON Schema 2020-12', () => {
  expect(new Ajv2020().validateSchema(JSON.parse(committed('schema/events.json')) as object)).toBe(true);
});

test.each([
  ['/api/channels', 'page_size', { type: 'integer', default: 50, maximum: 200 }],
  ['/api/channels', 'member_of', { type: 'boolean' }],
  ['/api/channels', 'archived', { type: 'boolean', default: false }],
  ['/api/search/messages', 'phase', { type: 'integer', minimum: 1, maximum: 4 }],
  ['/api/search/messages', 'before', { type: 'string', format: 'date-time' }],
])('%s describes %s by its real type', (path, name, schema) => {
  const parameters = openApiFile().paths[path]?.get?.parameters;
  expect(parameters?.find((one) => one.name === name)).toMatchObject({ required: false, schema });
});

test("the API's page lists every error with its status", () => {
  const rows = committed('docs/reference/api.md').matchAll(/^\| (\d{3}) +\| `(\w+)`/gm);
  expect(Object.fromEntries([...rows].map(([, status, code]) => [code, Number(status)]))).toEqual(
    ERROR_STATUS,
  );
});
