// Patterns as `SKILL.md` files of the Agent Skills format, https://agentskills.io/specification.
import { parseDocument, stringify } from 'yaml';
import { z } from 'zod';
import { CommonsError } from '../../domain/errors.ts';
import { plainText } from '../../domain/markdown.ts';
import { clip } from '../../domain/storable.ts';
import { wordsOf } from '../../domain/words.ts';
import type { PatternView } from './schemas.ts';

export type Wording = Pick<
  PatternView,
  'name' | 'description' | 'mathematical_analogy' | 'phenomenology' | 'examples'
>;

export interface Skill {
  wording: Wording;
  /** The pattern that the file was exported from, if it was. */
  patternId: string | null;
}

/** Of the 64 characters that the format allows, this leaves room for the ending that tells namesakes apart. */
const NAME_LENGTH = 55;
const SUMMARY_LENGTH = 1024;
const [ID_KEY, NAME_KEY] = ['commons-pattern-id', 'commons-pattern-name'] as const;
const HEADINGS = { analogy: 'Mathematical analogy', phenomenology: 'Phenomenology', example: 'Example' };
/** Tells our headings from those in a pattern's own text. */
const OURS = '<!-- commons -->';

/** A skill's name is also its folder's. It has only lower-case ASCII letters, digits and single hyphens. */
export function skillNameOf({ name }: Pick<Wording, 'name'>): string {
  const words = wordsOf(name).flatMap(({ folded }) => folded.match(/[a-z0-9]+/g) ?? []);
  return words.join('-').slice(0, NAME_LENGTH).replace(/-$/, '') || 'pattern';
}

const unixLines = (text: string): string => text.replace(/\r\n?/g, '\n').trim();

export function writeSkill(pattern: PatternView, skillName: string): string {
  const { pattern_id, name, description, mathematical_analogy, phenomenology, examples } = pattern;
  const front = {
    name: skillName,
    // An assistant decides by this alone whether to read the file.
    description: clip(plainText(`${name}: ${description}`).replace(/\s+/g, ' ').trim(), SUMMARY_LENGTH),
    metadata: { [ID_KEY]: pattern_id, [NAME_KEY]: name },
  };
  const section = (heading: string, text: string | null) =>
    text?.trim() ? [`## ${heading} ${OURS}`, unixLines(text)] : [];
  const body = [
    `# ${name.trim()}`,
    unixLines(description),
    ...section(HEADINGS.analogy, mathematical_analogy),
    ...section(HEADINGS.phenomenology, phenomenology),
    ...examples.flatMap((text) => section(HEADINGS.example, text)),
  ];
  // The format's reference reader ends the front matter at any three hyphens, so they are written as an escape.
  const yaml = stringify(front, { lineWidth: 0, defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'PLAIN' });
  return `---\n${yaml.replaceAll('---', '-\\x2d-')}---\n\n${body.join('\n\n')}\n`;
}

const unreadable = (why: string) => new CommonsError('invalid_request', why);

/** Editors on Windows write byte order marks, and some write UTF-16. */
function decode(bytes: Uint8Array): string {
  const encoding = { '255,254': 'utf-16le', '254,255': 'utf-16be' }[bytes.subarray(0, 2).join()] ?? 'utf-8';
  try {
    return unixLines(new TextDecoder(encoding, { fatal: true }).decode(bytes));
  } catch {
    throw unreadable('it is not UTF-8 text; save it as UTF-8');
  }
}

const lowerKeys = (map: Record<string, unknown>) =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key.toLowerCase(), value]));

const optionalText = z.string().trim().catch('');
const frontMatter = z
  .record(z.string(), z.unknown())
  .transform(lowerKeys)
  .pipe(
    z.object({
      name: optionalText,
      description: optionalText,
      metadata: z
        .object({ [ID_KEY]: optionalText, [NAME_KEY]: optionalText })
        .nullable()
        .catch(null),
    }),
  );

/** A top-level key that a pattern has no use for, with the lines that belong to it. */
const OTHER_ENTRY = /^(?!(?:name|description|metadata) *:)[\w-]+ *:.*(?:\n(?:[ -].*|$))*/gim;

/**
 * People write `description: Use when: …` and `argument-hint: [file] [line]`, which are no YAML, and assistants accept
 * them. Such a name or description is taken as text, and the other keys are then left unread.
 */
function readFrontMatter(source: string): z.infer<typeof frontMatter> {
  const spaced = source.replace(/^\t+/gm, (tabs) => '  '.repeat(tabs.length));
  const quoted = spaced
    .replace(OTHER_ENTRY, '')
    .replace(
      /^(name|description) *:[ \t]*(?![|>][+-]?\s*$|".*"\s*$|'.*'\s*$)(\S.*(?:\n +\S.*)*)/gim,
      (_, key: string, value: string) => `${key}: ${JSON.stringify(value.replace(/\n +/g, ' '))}`,
    );
  const documents = [source, spaced, quoted].map((text) => parseDocument(text, { schema: 'failsafe' }));
  const [fields] = documents
    .filter(({ errors }) => errors.length === 0)
    .flatMap((document) => frontMatter.safeParse(valueOf(document)).data ?? [])
    .sort((a, b) => Number(b.description !== '') - Number(a.description !== ''));
  if (fields) return fields;
  const [why = 'it has no keys'] = documents[0]?.errors[0]?.message.split(/ at line|\n/) ?? [];
  throw unreadable(`its front matter cannot be read as YAML: ${why}`);
}

/** An alias that leads nowhere, such as a value in *asterisks*, is an error only when the value is built. */
function valueOf(document: ReturnType<typeof parseDocument>): unknown {
  try {
    return document.toJS();
  } catch {
    return null;
  }
}

function exportedWording(name: string, body: string): Wording {
  const [description = '', ...parts] = body
    .replace(/^# .*/, '')
    .split(new RegExp(`^## (.*) ${OURS} *$`, 'm'));
  const under = (heading: string) =>
    parts.filter((text, at) => at % 2 === 1 && parts[at - 1] === heading && text.trim()).map(unixLines);
  return {
    name,
    description: description.trim(),
    mathematical_analogy: under(HEADINGS.analogy)[0] ?? null,
    phenomenology: under(HEADINGS.phenomenology)[0] ?? null,
    examples: under(HEADINGS.example),
  };
}

/** Throws a `CommonsError` that says what is wrong with the file. `fallbackName` serves if it states no name. */
export function readSkill(bytes: Uint8Array, fallbackName: string): Skill {
  const text = decode(bytes);
  if (!/^---[ \t]*\n/.test(text))
    throw unreadable('it does not begin with front matter between lines of ---');
  const end = /\n(?:---|\.\.\.)[ \t]*(?:\n|$)/.exec(text);
  if (!end) throw unreadable('its front matter has no closing line of ---');
  const { name, description, metadata } = readFrontMatter(text.slice(text.indexOf('\n'), end.index));
  const body = text.slice(end.index + end[0].length).trim();
  if (metadata?.[ID_KEY] && metadata[NAME_KEY])
    return { wording: exportedWording(metadata[NAME_KEY], body), patternId: metadata[ID_KEY] };
  if (description === '' && body === '') throw unreadable('it has neither a description nor instructions');
  // The description says when a skill applies, which is what recall should see first.
  const whole = body.includes(description) ? body : `${description}\n\n${body}`.trim();
  const empty = { mathematical_analogy: null, phenomenology: null, examples: [] };
  return {
    wording: { ...empty, name: (name || fallbackName).replace(/\s+/g, ' '), description: whole },
    patternId: null,
  };
}

const LONGEST = { characters: 7_900, bytes: 18_000 };

/** Many skills are longer than a pattern may be. This keeps the paragraphs that fit, and says that more follows. */
export function abridged(wording: Wording): Wording {
  const { description } = wording;
  let start = description.slice(0, LONGEST.characters);
  while (Buffer.byteLength(JSON.stringify(start)) > LONGEST.bytes) start = start.slice(0, -200);
  if (start === description) return wording;
  const paragraphEnd = start.lastIndexOf('\n\n');
  const kept = (paragraphEnd > start.length / 2 ? start.slice(0, paragraphEnd) : start).toWellFormed();
  const fence = (kept.match(/^```/gm)?.length ?? 0) % 2 === 1 ? '\n```' : '';
  return { ...wording, description: `${kept}${fence}\n\n(This is only the start of a longer skill.)` };
}

/** Whether two say the same, whatever their line ends. */
export function isSameText(one: Wording, other: Wording): boolean {
  const textOf = ({ description, mathematical_analogy, phenomenology, examples }: Wording) =>
    JSON.stringify(
      [description, mathematical_analogy ?? '', phenomenology ?? '', ...examples].map(unixLines),
    );
  return textOf(one) === textOf(other);
}
