// What `npm run schema` writes. A test compares it with what is committed.
import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { openApi, withoutNoise } from '../src/api/openapi.ts';
import { ROUTES } from '../src/api/routes/index.ts';
import { answerFrame, clientFrame, feedFrame, signalFrame } from '../src/domain/schemas/frames.ts';
import { EVENT_SCHEMAS } from '../src/matrix/codec/schemas.ts';
import { configuredLimits, fieldLimits, fixedLimits } from './limits.ts';

export const inRepository = (path: string): URL => new URL(`../../${path}`, import.meta.url);

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

const table = (heads: string[], rows: string[][]): string =>
  [heads, heads.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');

const routeTables = (): string =>
  Object.entries(ROUTES)
    .map(([topic, routes]) => {
      const rows = routes.map(({ method, path, only, summary }) => [
        `\`${method} ${path}\``,
        only ?? '',
        summary,
      ]);
      return table([topic, 'Token', 'What it does'], rows);
    })
    .join('\n\n');

function frameTable(frames: readonly z.ZodObject<{ type: z.ZodLiteral<string> }>[]): string {
  const rows = frames.map(({ shape: { type, ...fields }, description = '' }) => [
    `\`${type.value}\``,
    Object.entries<z.ZodType>(fields)
      .map(([name, schema]) => `\`${name}${schema.safeParse(undefined).success ? '?' : ''}\``)
      .join(', '),
    description,
  ]);
  return table(['Type', 'Fields', 'Meaning'], rows);
}

function eventSchemas(): object {
  const $defs = Object.entries(EVENT_SCHEMAS).map(([type, schema]): [string, object] => {
    // As input, so that an event may carry keys of others.
    const { $schema, ...converted } = z.toJSONSchema(schema, { io: 'input', override: withoutNoise });
    return [type, converted];
  });
  return {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    title: 'Consciousness Commons events',
    description:
      "`$defs` holds the schema of each event type's content. See docs/reference/matrix-events.md.",
    $defs: Object.fromEntries($defs),
  };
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
  ['schema/openapi.json', json(openApi())],
  ['schema/events.json', json(eventSchemas())],
  page('docs/reference/configuration.md', {
    fixed: table(['What', 'Limit', 'Beyond it'], fixedLimits()),
    configured: table(['Setting', 'What', 'Default', 'Beyond it'], configuredLimits()),
    fields: table(['At most', 'Fields'], fieldLimits()),
  }),
  page('docs/reference/api.md', {
    routes: routeTables(),
    'client frames': frameTable(clientFrame.options),
    answers: frameTable(answerFrame.options),
    'feed frames': frameTable(feedFrame.options),
    signals: frameTable(signalFrame.options),
  }),
];
