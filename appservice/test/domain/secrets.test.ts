import { expect, test } from '@jest/globals';
import { maskSecrets } from '../../src/domain/secrets.ts';

test.each([
  ['401 Incorrect API key provided: sk-proj-abc123***xyz9.', 'abc123'],
  ['invalid x-api-key sk-ant-api03-Zq_Zq-ZqZq', 'ZqZq'],
  ['GET https://example.org/v1/models?key=AIzaSyMadeUp&alt=sse failed', 'AIzaSyMadeUp'],
  ['cannot reach postgres://ada:hunter2@localhost/db', 'hunter2'],
  ['sent Authorization: Bearer abc.def1.ghi', 'def1'],
  ['{"api_key": "letmein", "model": "m"}', 'letmein'],
  ['password: tr0ub4dor was refused', 'tr0ub4dor'],
  ['refused 0123456789abcdef0123456789abcdef', '0123456789abcdef'],
  ['refused 123e4567-e89b-12d3-a456-426614174000', '426614174000'],
  ['refused cc_Made-Up_Token', 'Made-Up'],
])('%s loses its secret', (text, secret) => {
  expect(maskSecrets(text)).toContain('[hidden]');
  expect(maskSecrets(text)).not.toContain(secret);
});

test.each([
  '401 invalid API key',
  'Invalid key: please check ANTHROPIC_API_KEY.',
  'There is no model claude-sonnet-4-5-20250929 or Qwen/Qwen2.5-1.5B-Instruct-GGUF.',
  'No answer from https://generativelanguage.googleapis.com/v1beta/models or http://127.0.0.1:8080/v1.',
  'Basic authentication failed, and the prompt has 210000 tokens: 200000 is the most.',
])('%s stays as it is', (text) => {
  expect(maskSecrets(text)).toBe(text);
});
