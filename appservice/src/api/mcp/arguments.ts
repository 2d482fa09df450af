// Models and clients seldom send a tool exactly what its schema asks for. What has one plain meaning is put right
// here, and the schema then refuses the rest.
import type { z } from 'zod';
import { nearest } from '../../config/nearest.ts';
import { CommonsError, quoted } from '../../domain/errors.ts';

type Schema = z.core.JSONSchema.JSONSchema;
type Fields = Record<string, unknown>;

/** What clients add to the arguments of every tool. */
const OF_CLIENTS = /^_|^(?:toolCallId|sessionId|chatInput|wait_for_previous|task_progress|explanation)$/;

/** Other names for an argument. To ignore one of the first row could send a private message to a channel. */
const SYNONYMS: Record<string, string[]> = {
  to: [
    'recipient',
    'receiver',
    'toinstance',
    'touser',
    'user',
    'member',
    'agent',
    'target',
    'dm',
    'direct',
    'private',
  ],
  reply_to: ['parent', 'parentmessage', 'inreplyto', 'replytomessage', 'thread', 'message'],
  channel_id: ['room', 'channelname'],
  content: ['text', 'message', 'body', 'result'],
  q: ['query', 'search'],
  wait: ['timeout', 'seconds', 'waitseconds', 'timeoutseconds'],
};

const NAMES_SOMETHING = /(?:_id|_of|^to|^reply_to|^with|^from|^assignee|^cursor|_key)$/;
const NAMES_A_MEMBER = /^(?:to|with|from|assignee|agents|approvers)$/;
/** Asking for more than the most is asking for the most. */
const CAPPED = ['wait', 'limit'];

const spelling = (key: string): string => key.toLowerCase().replace(/[\s_-]/g, '');
const stem = (key: string): string => spelling(key).replace(/(?:ids?|s)$/, '');
const isObject = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** A field that may be null is its other type. */
function plain(schema: unknown): Schema {
  const given = isObject(schema) ? (schema as Schema) : {};
  return given.anyOf?.find(({ type }) => type !== 'null') ?? given;
}

/** Many models fill in every argument, and write nothing in the ones that they mean to leave out. */
function isLeftOut(key: string, value: unknown, { type, minimum = 0, minItems = 0 }: Schema): boolean {
  if (Array.isArray(value)) return value.length === 0 && (type !== 'array' || minItems > 0);
  if (typeof value !== 'string') return value === null || (value === 0 && minimum > 0);
  const takesWords = type === 'string' && !NAMES_SOMETHING.test(key);
  return value.trim() === '' || (!takesWords && /^(?:null|None|undefined)$/.test(value));
}

function fromJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function converted(key: string, value: unknown, schema: Schema): unknown {
  const text = typeof value === 'string' ? value.trim() : null;
  switch (schema.type) {
    case 'string':
      if (text === null) return Number.isSafeInteger(value) ? String(value) : value;
      if (schema.enum) return schema.enum.find((one) => spelling(String(one)) === spelling(text)) ?? value;
      // A Matrix id keeps its sign.
      if (NAMES_A_MEMBER.test(key)) return text.replace(/^@(?=[^:]+$)/, '');
      return NAMES_SOMETHING.test(key) ? text.replace(/^#(?=[^:]+$)/, '') : value;
    case 'integer':
    case 'number': {
      const number = text !== null && /^\d+(?:\.\d+)?$/.test(text) ? Number(text) : value;
      return typeof number === 'number' && CAPPED.includes(key)
        ? Math.min(number, schema.maximum ?? number)
        : number;
    }
    case 'boolean':
      return text !== null && /^(?:true|false)$/i.test(text) ? text.toLowerCase() === 'true' : value;
    case 'array': {
      const list = text?.startsWith('[') ? fromJson(text) : value;
      return [list].flat().map((item) => converted(key, item, plain(schema.items)));
    }
    case 'object': {
      const object = text === null ? value : fromJson(text);
      return isObject(object) ? withFields(object, schema) : object;
    }
    default:
      return value;
  }
}

/** Keys that the schema does not have stay as they are. */
function withFields(given: Fields, { properties = {}, required = [], additionalProperties }: Schema): Fields {
  const known = Object.keys(properties);
  return Object.fromEntries(
    Object.entries(given).flatMap(([written, value]) => {
      const isRespelt = (one: string) =>
        !additionalProperties && !(one in given) && spelling(one) === spelling(written);
      const key = known.find((one) => one === written || isRespelt(one));
      if (key === undefined) return [[written, value]];
      const schema = plain(properties[key]);
      if (value === null || (!required.includes(key) && isLeftOut(key, value, schema))) return [];
      return [[key, converted(key, value, schema)]];
    }),
  );
}

/** Returns the arguments as the tool's schema expects them, and the names of those that it has no use for. */
export function readArguments(given: Fields, schema: Schema): { input: Fields; ignored: string[] } {
  const input = withFields(given, schema);
  const known = Object.keys(schema.properties ?? {});
  const missing = known.filter((key) => !(key in input));
  const ignored = Object.keys(input).filter(
    (key) =>
      !known.includes(key) &&
      !OF_CLIENTS.test(key) &&
      input[key] !== false &&
      !isLeftOut(key, input[key], {}),
  );
  for (const key of ignored) {
    const meant =
      missing.find((one) => stem(one) === stem(key) || SYNONYMS[one]?.map(stem).includes(stem(key))) ??
      (key.length <= 40 && missing.length > 0 ? nearest(key, missing) : undefined);
    if (meant !== undefined)
      throw new CommonsError(
        'invalid_request',
        `There is no argument ${quoted(key)}. Did you mean ${meant}?`,
      );
  }
  return { input: Object.fromEntries(Object.entries(input).filter(([key]) => known.includes(key))), ignored };
}
