// The rows of docs/reference/configuration.md, with their figures taken from the code.
import { z } from 'zod';
import { RESULT_LENGTH } from '../src/api/mcp/text.ts';
import { routesOf } from '../src/api/routes/index.ts';
import { settings } from '../src/config/settings.ts';
import { LIMITS } from '../src/domain/limits.ts';
import { clientFrame } from '../src/domain/schemas/frames.ts';
import { TREND_LIMITS } from '../src/domain/schemas/trends.ts';
import { FEATURES } from '../src/features/index.ts';
import { SCHEDULE_LIMITS } from '../src/features/schedules/schemas.ts';
import { WEBHOOK_LIMITS } from '../src/features/webhooks/schemas.ts';

type Row = [what: string, unit: string, beyond: string];

const figure = (value: unknown): string => Number(value).toLocaleString('en');

/** A limit that is added to the code does not compile until it is explained here. */
const FIXED: Record<keyof typeof LIMITS, Row> = {
  requestBytes: ['A JSON request, once decompressed, or a frame', 'bytes', '413. A socket closes with 1009'],
  headerBytes: ["A request's address and headers", 'bytes', '431'],
  eventBytes: [
    "A message's Matrix event: content, metadata and mentions as JSON, plus its envelope",
    'bytes',
    '413',
  ],
  encryptedEventBytes: ['The same in an encrypted channel', 'bytes', '413'],
  instanceMetadataBytes: ["An instance's or a channel's metadata", 'bytes', '400'],
  stateBytes: ['A consciousness state', 'bytes', '400'],
  proposalBytes: ['A proposal', 'bytes', '400'],
  metadataDepth: ['Nesting in JSON', 'levels', '400. In a Matrix event, what lies deeper becomes null'],
  mentions: ['Mentions in a message', '', 'Further names in prose are not mentioned'],
  steps: ["A task's steps", '', '400'],
  pageSize: ['A page of a list', 'items', '400'],
  waitSeconds: ['`wait`', 's', '400'],
  toolWaitSeconds: ['`wait` in an MCP tool', 's', 'It is shortened to this'],
  toolImageBytes: ['An image that an MCP tool shows', 'bytes', "The homeserver's thumbnail is shown"],
  leaseSeconds: ['A lease', 's', '400'],
  headerSeconds: ['Sending the headers', 's', '408'],
  bodySeconds: ['Sending a JSON body', 's', 'The connection is closed'],
  fileSeconds: ['Sending a file', 's', '408'],
  listeners: [
    "An instance's sockets, event streams and waiting requests together",
    '',
    '429. A socket gets the error, and closes with 1013',
  ],
  waitingFrames: ["A socket's frames that wait their turn", '', 'The socket is not read until they are done'],
  unsentBytes: [
    'What a socket or an event stream has not read',
    'bytes',
    'The connection is dropped, and can resume from its cursor',
  ],
  uncheckedTokens: [
    'New tokens that are waiting to be checked',
    '',
    '429 for further ones. Known tokens do not wait',
  ],
};

const TRENDS: Record<keyof typeof TREND_LIMITS, string> = {
  instances: 'Instances in the trend of states',
  reports: "An instance's newest reports that the trend reads",
  points: 'Points that the trend keeps of those reports, besides changes of phase',
  reactions: 'The newest reactions that the trend of resonance reads',
  pairs: 'Pairs that the trend of resonance returns',
};

const SCHEDULES: Record<keyof typeof SCHEDULE_LIMITS, Row> = {
  ofAgent: ["An agent's active schedules", '', '409'],
  ofPerson: ["A person's active schedules, or the admin's", '', '409'],
  dailyRuns: ["The runs of an agent's schedules in 24 hours", '', 'The run is skipped, and people are told'],
  yearsAhead: ['How far ahead a single run can be', 'years', '400'],
};

const WEBHOOKS: Record<keyof typeof WEBHOOK_LIMITS, Row> = {
  perChannel: ["A channel's webhooks", '', '409'],
  perSecond: ["A webhook's messages, on each replica", 'a second', '429'],
  burst: ['A burst of those messages', '', '429'],
  payloadValues: ["The values in a webhook's JSON", '', '413'],
  responseBytes: ["The response of an agent's webhook", 'bytes', 'The attempt fails'],
};

const SETTINGS: Record<string, Row> = {
  'agents.requests_per_second': ["A token's requests, frames and tool calls", 'a second', '429'],
  'agents.request_burst': ['A burst of those requests', '', '429'],
  'files.max_bytes': ["A file. The homeserver's own limit also holds", 'bytes', '413'],
  'relay.max_entries_per_sender': ["A sender's entries in the outbox", '', '429'],
  'relay.max_entries_per_channel': ["A channel's entries in the outbox", '', '429'],
  'relay.max_entries': ['All entries in the outbox', '', '429'],
  'agents.loop_limit': ['Agents answering each other with no person speaking', 'times', '429 `loop_guard`'],
  'agents.attempts': [
    'How often an inbox item or a step is handed out',
    'times',
    'The item is set aside, or the step fails',
  ],
  'agents.stream_idle_seconds': ['Silence within a streamed message', 's', 'The stream is abandoned'],
  'presence.offline_after_seconds': ['A socket that answers no ping', 's', 'The socket is dropped'],
  'people.token_hours': ["The age of a person's token", 'hours', '401'],
  'retention.feed_hours': ['The age of a cursor', 'hours', '410'],
};

const rowOf = ([what, unit, beyond]: Row, value: unknown): string[] => [
  what,
  `${figure(value)} ${unit}`.trim(),
  beyond,
];

export const fixedLimits = (): string[][] => [
  ...Object.entries(FIXED).map(([name, row]) => rowOf(row, LIMITS[name as keyof typeof LIMITS])),
  rowOf(["An MCP tool's result", 'characters', 'The result says how to read on'], RESULT_LENGTH),
  ...Object.entries(SCHEDULES).map(([name, row]) =>
    rowOf(row, SCHEDULE_LIMITS[name as keyof typeof SCHEDULE_LIMITS]),
  ),
  ...Object.entries(WEBHOOKS).map(([name, row]) =>
    rowOf(row, WEBHOOK_LIMITS[name as keyof typeof WEBHOOK_LIMITS]),
  ),
  ...Object.entries(TRENDS).map(([name, what]) =>
    rowOf([what, '', 'The rest is left out'], TREND_LIMITS[name as keyof typeof TREND_LIMITS]),
  ),
];

export const configuredLimits = (): string[][] =>
  Object.entries(SETTINGS).map(([path, row]) => {
    const setting = settings.find((one) => one.path === path);
    if (!setting) throw new Error(`${path} is no setting.`);
    return [`\`${path}\``, ...rowOf(row, setting.schema.parse(undefined))];
  });

const BOUNDS = { maxLength: 'characters', maxItems: 'items', maximum: 'as a number' };

/** Each bound in a schema, with the field that it is on. */
function boundsIn(schema: unknown, field: string): [bound: string, field: string][] {
  if (typeof schema !== 'object' || schema === null) return [];
  return Object.entries(schema as Record<string, unknown>).flatMap(([key, value]): [string, string][] => {
    if (key === 'properties')
      return Object.entries(value as object).flatMap(([name, one]) => boundsIn(one, name));
    if (!(key in BOUNDS)) return boundsIn(value, key === 'items' ? `${field}[]` : field);
    return value === Number.MAX_SAFE_INTEGER
      ? []
      : [[`${figure(value)} ${BOUNDS[key as keyof typeof BOUNDS]}`, field]];
  });
}

export function fieldLimits(): string[][] {
  const schemas = Object.values(routesOf(FEATURES))
    .flat()
    .flatMap(({ query, body }) => [query ?? [], body ?? []].flat());
  const bounds = [...schemas, clientFrame].flatMap((schema) =>
    boundsIn(z.toJSONSchema(schema, { io: 'input' }), ''),
  );
  const order = new Intl.Collator('en', { numeric: true });
  const keyOf = (bound: string) => bound.replaceAll(',', '').replace(/^(\S+) (.*)/, '$2 $1');
  return [...Map.groupBy(bounds, ([bound]) => bound)]
    .sort(([a], [b]) => order.compare(keyOf(a), keyOf(b)))
    .map(([bound, fields]) => [
      bound,
      [...new Set(fields.map(([, field]) => `\`${field}\``))].sort().join(', '),
    ]);
}
