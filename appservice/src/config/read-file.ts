import { readFileSync } from 'node:fs';
import { type Document, type ErrorCode, LineCounter, parseDocument, type SchemaOptions, visit } from 'yaml';
import { StartError } from './start-error.ts';

const QUOTE_IT = 'put the value in quotes';

/** The parser's own messages quote the file, which can hold secrets, so only its error codes are used. */
const ADVICE: Partial<Record<ErrorCode, string>> = {
  DUPLICATE_KEY: 'this key appears twice; merge the two',
  TAB_AS_INDENT: 'indent with spaces, not tabs',
  MULTIPLE_DOCS: 'a second YAML document starts here; remove the `---`',
  BAD_SCALAR_START: QUOTE_IT,
  TAG_RESOLVE_FAILED: QUOTE_IT,
  MISSING_CHAR: 'a quote, a bracket or a colon is missing',
};

/** What comes along when a config is pasted from a web page or a chat. The parser reports only its effects. */
const PASTED: [RegExp, string][] = [
  [/^```/m, 'remove the ``` lines, which are Markdown'],
  [/^[ \w-]*:?\u00a0/m, 'this line has a no-break space; type an ordinary space in its place'],
];

/** Reads a YAML file with its comments. Every failure is a `StartError` that quotes nothing from it. */
export function readConfigFile(file: string, schema?: SchemaOptions): Document {
  const lineCounter = new LineCounter();
  const text = readText(file);
  const document = parseDocument(text, {
    lineCounter,
    prettyErrors: false,
    merge: true,
    ...schema,
  });
  const refuse = (offset: number, advice: string) =>
    new StartError(`${file}, line ${lineCounter.linePos(offset).line}: ${advice}`);

  const [fault] = [...document.errors, ...document.warnings];
  if (fault) {
    for (const [pattern, advice] of PASTED)
      if (pattern.test(text)) throw refuse(text.search(pattern), advice);
    const advice =
      ADVICE[fault.code] ?? 'not valid YAML; check the indentation and the space after each colon';
    throw refuse(fault.pos[0], advice);
  }
  visit(document, {
    Alias(_, alias) {
      if (!alias.resolve(document)) throw refuse(alias.range?.[0] ?? 0, QUOTE_IT);
    },
  });
  return document;
}

function readText(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file)).replace(/\r\n?/g, '\n');
  } catch (error) {
    const { code = 'unknown error' } = error as NodeJS.ErrnoException;
    const reasons: Record<string, string> = {
      ENOENT: 'there is no such file',
      EISDIR: 'it is a folder',
      EACCES: 'permission denied',
      ERR_ENCODING_INVALID_ENCODED_DATA: 'save it as UTF-8',
    };
    throw new StartError(`cannot read ${file}: ${reasons[code] ?? code}`);
  }
}
