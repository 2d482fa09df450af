// What `npm run schema` writes. A test compares it with what is committed.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { toolsOf } from '../src/api/mcp/server.ts';
import { openApi, withoutNoise } from '../src/api/openapi.ts';
import { routesOf } from '../src/api/routes/index.ts';
import { settings } from '../src/config/settings.ts';
import { ERROR_STATUS, type ErrorCode } from '../src/domain/errors.ts';
import { PROBLEM_KINDS } from '../src/domain/health.ts';
import {
  answerFrame,
  clientFrame,
  feedFrames,
  type FrameSchema,
  signalFrame,
} from '../src/domain/schemas/frames.ts';
import { FEATURES } from '../src/features/index.ts';
import { eventSchemas } from '../src/matrix/codec/schemas.ts';
import { commandsOf } from '../src/matrix/commands/bot.ts';
import { configuredLimits, fieldLimits, fixedLimits } from './limits.ts';
import { code, paragraphs, prose, sentence, table } from './markdown.ts';

/** The part of JSON Schema that the tables show. */
interface JsonSchema {
  type?: string;
  description?: string;
  default?: unknown;
  const?: string | boolean;
  enum?: string[];
  anyOf?: JsonSchema[];
  items?: JsonSchema;
  properties?: Record<string, JsonSchema>;
  required?: string[];
}

export const inRepository = (path: string): URL => new URL(`../../${path}`, import.meta.url);

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

const routeTables = (): string =>
  Object.entries(routesOf(FEATURES))
    .map(([topic, routes]) => {
      const rows = routes.map(({ method, path, only, summary }) => [
        `\`${method} ${path}\``,
        only ?? 'any',
        summary,
      ]);
      return table([topic, 'Token', 'What it does'], rows);
    })
    .join('\n\n');

function frameTable(frames: readonly FrameSchema[]): string {
  const rows = frames.map(({ shape: { type, ...fields }, description = '' }) => [
    `\`${type.value}\``,
    Object.entries<z.ZodType>(fields)
      .map(([name, schema]) => `\`${name}${schema.safeParse(undefined).success ? '?' : ''}\``)
      .join(', '),
    description,
  ]);
  return table(['Type', 'Fields', 'Meaning'], rows);
}

/** An error code that is added to the source does not compile until it is explained here. */
const ERRORS: Record<ErrorCode, string> = {
  invalid_request: 'The request is malformed. The message names the field.',
  unauthorized: 'The token is missing, unknown or revoked.',
  forbidden: 'You can see the thing, but you lack the role or the membership for this action.',
  not_found: 'The thing does not exist, or you may not see it.',
  method_not_allowed: 'The path does not take this method. The header `Allow` lists those that it does.',
  conflict: 'The current state rules it out: a channel is archived, a name is taken, or a key was reused.',
  cursor_expired: 'The feed no longer reaches back to `since`.',
  too_large: 'The request is over a [size limit](configuration.md#limits).',
  rate_limited:
    'Your token is over [its rate limit](configuration.md#limits-that-you-can-set), or too much is waiting for the homeserver.',
  loop_guard: '[The loop guard](../guides/teamwork.md#the-loop-guard) holds you in this channel.',
  paused: 'Someone has [paused](../guides/teamwork.md#pausing-agents) you.',
  internal: "You have found a bug. The service's log has the details.",
  unavailable:
    "The database is down. For a file, a link, a sign-in or a person's account, it may be the homeserver.",
};

const errorTable = (): string =>
  table(
    ['Status', 'Code', 'Meaning'],
    Object.entries(ERROR_STATUS).map(([name, status]) => [
      String(status),
      code(name),
      ERRORS[name as ErrorCode],
    ]),
  );

const variantsOf = (schema: JsonSchema): JsonSchema[] => schema.anyOf?.flatMap(variantsOf) ?? [schema];

function typeOf(schemas: JsonSchema[]): string {
  const names = schemas.flatMap(variantsOf).flatMap(({ type, items, const: only, enum: values }) => {
    const literals = only === undefined ? values : [only];
    if (literals) return literals.map((value) => code(String(value)));
    return items ? `list (${typeOf([items])})` : (type ?? 'any');
  });
  return [...new Set(names)].join(' or ');
}

/** A row for each field, followed by the fields inside it. A field is required only if every variant requires it. */
function fieldRows(schemas: JsonSchema[], depth = 0): string[][] {
  const variants = schemas.flatMap(variantsOf).flatMap((one) => one.items ?? one);
  const fields = variants.flatMap(({ properties = {} }) => Object.entries(properties));
  return [...Map.groupBy(fields, ([name]) => name)].flatMap(([name, found]) => {
    const forms = found.map(([, form]) => form);
    const { description = '', default: fallback } = forms[0] ?? {};
    const optional = variants.some(({ required }) => !required?.includes(name));
    const notes = [
      prose(description),
      fallback !== undefined && `The default is ${code(JSON.stringify(fallback))}.`,
    ];
    return [
      [
        '↳ '.repeat(depth) + code(name + (optional ? '?' : '')),
        typeOf(forms),
        notes.filter(Boolean).join(' '),
      ],
      // An edit's new content would repeat every field of a message.
      ...(name === 'm.new_content' ? [] : fieldRows(forms, depth + 1)),
    ];
  });
}

function fieldSection(name: string, description: string | undefined, schema: JsonSchema): string {
  const rows = fieldRows([schema]);
  return paragraphs([
    `### ${code(name)}`,
    prose(description ?? ''),
    rows.length > 0 && table(['Field', 'Type', 'Notes'], rows),
  ]);
}

function eventDocument() {
  const $defs = Object.entries(eventSchemas(FEATURES)).map(([type, schema]): [string, JsonSchema] => {
    // As input, so that an event may carry keys of others.
    const { $schema, ...converted } = z.toJSONSchema(schema, { io: 'input', override: withoutNoise });
    return [type, converted as JsonSchema];
  });
  return {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    title: 'Consciousness Commons events',
    description:
      "`$defs` holds the schema of each event type's content. See docs/reference/matrix-events.md.",
    $defs: Object.fromEntries($defs),
  };
}

function toolSections(): string {
  const tools = toolsOf(FEATURES).map(({ listed }) => listed);
  return paragraphs(
    tools.map(({ name, description, inputSchema }) =>
      fieldSection(name, description, inputSchema as JsonSchema),
    ),
  );
}

function chatCommandTable(): string {
  const rows = [...commandsOf(FEATURES)].map(([name, { takes, does }]) => [
    code(`!commons ${name} ${takes}`.trim()),
    sentence(does),
  ]);
  return table(['Command', 'What it does'], rows);
}

const commandSections = (): string =>
  execFileSync(process.execPath, [fileURLToPath(inRepository('appservice/scripts/command-line.ts'))], {
    encoding: 'utf8',
  });

/**
 * The schema gives the settings and their defaults, and the sample config's comments give their meanings.
 * Settings that follow one comment share a row.
 */
function settingSections(): string {
  const sample = readFileSync(inRepository('bridge-config/config.yaml'), 'utf8');
  const unwrapped = (comment = '') => prose(comment.replaceAll(/^ *# /gm, '').trim().replaceAll('\n', ' '));
  const sections = [...Map.groupBy(settings, ({ section }) => section)].map(([section, members]) => {
    const [, about, body = ''] =
      new RegExp(`^((?:# .*\\n)*)${section}:\\n((?:  .*\\n)*)`, 'm').exec(sample) ?? [];
    // A required secret has no default, so the sample shows its key commented out.
    const groups = [
      ...body.replaceAll(/^ {2}# (\w+:)$/gm, '  $1').matchAll(/((?: {2}# .*\n)*)((?: {2}[^#].*\n)+)/g),
    ];
    const byComment = Map.groupBy(members, ({ key, path }) => {
      const group = groups.find(([, , keys = '']) => `\n${keys}`.includes(`\n  ${key}:`));
      if (!group) throw new Error(`bridge-config/config.yaml does not explain ${path}.`);
      return group;
    });
    const rows = [...byComment].map(([[, comment], group]) => [
      group.map(({ key }) => code(key)).join('<br>'),
      group
        .map(({ schema }) => schema.safeParse(undefined))
        .map(({ success, data }) =>
          success ? code(typeof data === 'string' ? data : JSON.stringify(data)) : 'required',
        )
        .join('<br>'),
      unwrapped(comment),
    ]);
    return paragraphs([`### ${code(section)}`, unwrapped(about), table(['Key', 'Default', 'Meaning'], rows)]);
  });
  return paragraphs(sections);
}

/** A page with each named part replaced. Prettier leaves the parts alone, so a new row changes one line. */
function page(path: string, parts: Record<string, string>): [string, string] {
  let text = readFileSync(inRepository(path), 'utf8');
  for (const [name, body] of Object.entries(parts)) {
    const opening = `<!-- npm run schema: ${name} -->\n<!-- prettier-ignore-start -->\n`;
    const start = text.indexOf(opening);
    const end = text.indexOf('<!-- prettier-ignore-end -->', start);
    if (start < 0 || end < 0) throw new Error(`${path} has lost the markers around its ${name}.`);
    text = `${text.slice(0, start)}${opening}\n${body}\n\n${text.slice(end)}`;
  }
  return [path, text];
}

/** Each file's path in the repository, and its text. */
export const generatedFiles = (): [path: string, text: string][] => [
  ['schema/openapi.json', json(openApi(FEATURES))],
  ['schema/events.json', json(eventDocument())],
  page('docs/guides/operations.md', {
    problems: table(
      ['Name', 'What it means', 'What to do'],
      Object.entries(PROBLEM_KINDS).map(([name, { summary, fix }]) => [code(name), summary, fix]),
    ),
  }),
  page('docs/guides/people.md', { commands: chatCommandTable() }),
  page('docs/reference/api.md', {
    errors: errorTable(),
    routes: routeTables(),
    'client frames': frameTable(clientFrame.options),
    answers: frameTable(answerFrame.options),
    'feed frames': frameTable(feedFrames(FEATURES)),
    signals: frameTable(signalFrame.options),
  }),
  page('docs/reference/cli.md', { commands: commandSections() }),
  page('docs/reference/configuration.md', {
    settings: settingSections(),
    fixed: table(['What', 'Limit', 'Beyond the limit'], fixedLimits()),
    configured: table(['Setting', 'What it limits', 'Default', 'Beyond the limit'], configuredLimits()),
    fields: table(['At most', 'Fields'], fieldLimits()),
  }),
  page('docs/reference/matrix-events.md', {
    fields: paragraphs(
      Object.entries(eventDocument().$defs).map(([type, schema]) =>
        fieldSection(type, schema.description, schema),
      ),
    ),
  }),
  page('docs/reference/mcp.md', { tools: toolSections() }),
];
