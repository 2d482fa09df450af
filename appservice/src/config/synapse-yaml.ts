// Synapse reads YAML 1.1 with PyYAML, and our parser reads YAML 1.2. The two disagree about unquoted
// values: `no` is false to Synapse, `0660` is octal, `1_000` and `1:30` are numbers, and `1e3` is text.
import { Document, type ParseOptions, type ScalarTag, type SchemaOptions } from 'yaml';

/** An unquoted value that may be a number or a date. It is written again as it was typed, so Synapse decides. */
export class Unquoted {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  toString(): string {
    return this.text;
  }
}

/** PyYAML leaves out `y` and `n`, which YAML 1.1 also lists. */
const booleans: ScalarTag = {
  tag: 'tag:yaml.org,2002:bool',
  default: true,
  test: /^(?:yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF|true|True|TRUE|false|False|FALSE)$/,
  identify: (value) => typeof value === 'boolean',
  resolve: (text) => /^(?:yes|on|true)$/i.test(text),
  stringify: ({ source, value }) => source ?? String(value),
};

const numbersAndDates: ScalarTag = {
  tag: '!unquoted',
  default: true,
  test: /^[-+]?[\d.][\w.:+ \t-]*$/,
  identify: (value) => value instanceof Unquoted,
  // Both versions read a plain decimal, such as 20 or 0.5, in the same way.
  resolve: (text) =>
    /^[-\d.]+$/.test(text) && String(Number(text)) === text ? Number(text) : new Unquoted(text),
  stringify: ({ value }) => String(value),
};

/** The `yaml` package would write the text "<<" without its quotes, which makes it a merge key. */
const mergeLookalike: ScalarTag = {
  tag: '!quoted',
  default: true,
  test: /^<<$/,
  identify: (value) => value === '<<',
  resolve: (text) => text,
  stringify: ({ type }) => (type === 'PLAIN' ? '<<' : '"<<"'),
};

/** Options for the `yaml` package that keep what each value means to Synapse, in reading and in writing. */
export const SYNAPSE_YAML = {
  schema: 'core',
  merge: true,
  stringKeys: true,
  customTags: (tags) => [booleans, numbersAndDates, mergeLookalike, ...tags],
} satisfies ParseOptions & SchemaOptions;

/** PyYAML refuses these characters, or takes them for line breaks, unless they are escaped. */
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufffe\uffff]/g;

/** The text of a document that was made or read with `SYNAPSE_YAML`. New strings are always quoted. */
export const textForSynapse = (document: Document): string =>
  document
    .toString({
      defaultStringType: 'QUOTE_DOUBLE',
      defaultKeyType: 'PLAIN',
      doubleQuotedAsJSON: true,
      lineWidth: 0,
    })
    .replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** A merged config as a file that `loadConfig` reads back unchanged, with its settings for Synapse. */
export const configAsYaml = (config: object): string => new Document(config, SYNAPSE_YAML).toString();
