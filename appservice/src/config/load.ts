import { isPair, visit } from 'yaml';
import { z } from 'zod';
import { explainIssue, explainUnknownKey } from './explain.ts';
import { checkModelNames, type Hosted, hostedSections } from './hosted.ts';
import { keyIn } from './nearest.ts';
import { readConfigFile } from './read-file.ts';
import { type Config, configSchema, sections } from './schema.ts';
import {
  fromText,
  type PartialConfig,
  readEnvironment,
  refuseAmbiguousNumber,
  type Setting,
  settings,
} from './settings.ts';
import { StartError } from './start-error.ts';
import { SYNAPSE_YAML } from './synapse-yaml.ts';

export interface ConfigSources {
  file?: string;
  /** Overrides the file. */
  env: NodeJS.ProcessEnv;
  /** Settings that the caller fills in. Neither the file nor the environment may set them. */
  managed?: PartialConfig;
}

/** Merges and checks the sources. The first mistake is a `StartError` that names its place, never its value. */
export function loadConfig({ file, env, managed = {} }: ConfigSources): Config {
  const raw: unknown = file === undefined ? {} : readSettings(file);
  const overrides = readEnvironment(env);
  const inFile = (text: string) => (file === undefined ? text : `${file}: ${text}`);
  const nameOf = (setting: Setting) => (overrides.has(setting) ? setting.variable : inFile(setting.path));

  for (const setting of settings) {
    const given = overrides.get(setting) ?? read(raw, setting);
    const fixed = read(managed, setting);
    if (fixed !== undefined) {
      if (given !== undefined)
        throw new StartError(`${nameOf(setting)} is filled in for a data folder, so remove it`);
      write(raw, setting, fixed);
    } else if (typeof given === 'string') {
      const value = fromText(setting, given);
      if (typeof value === 'number') refuseAmbiguousNumber(nameOf(setting), given);
      write(raw, setting, value);
    }
  }

  const result = configSchema.safeParse(raw, { error: explainIssue });
  if (result.success) return result.data;

  const explain = (issue: z.core.$ZodIssue): string => {
    const [section, key] = issue.path.map(String);
    const setting = settings.find((candidate) => candidate.section === section && candidate.key === key);
    if (!setting) return inFile(explainPlace(issue));
    if ((read(raw, setting) ?? null) !== null) return `${nameOf(setting)} ${issue.message}`;
    return setting.schema.safeParse(undefined).success
      ? `${nameOf(setting)} has no value; give it one, or remove it for the default`
      : `${nameOf(setting)} is required; set it in the config file or as ${setting.variable}`;
  };
  throw new StartError(causeFirst(result.error).map(explain)[0]);
}

const hostedOnly = z
  .strictObject({
    ...Object.fromEntries(Object.keys(sections).map((name) => [name, z.unknown().optional()])),
    ...hostedSections,
  })
  .superRefine(checkModelNames);

/** Reads `models` and `hosted_agents` alone, so the file needs none of the service's secrets. */
export function loadHosted(file: string): Hosted {
  const { data, error } = hostedOnly.safeParse(readSettings(file), { error: explainIssue });
  if (data) return { models: data.models, hosted_agents: data.hosted_agents };
  throw new StartError(`${file}: ${String(causeFirst(error).map(explainPlace)[0])}`);
}

/** As `loadHosted`, for a caller that can do without: a file that is missing or has a mistake gives undefined. */
export function hostedIn(file: string): Hosted | undefined {
  try {
    return loadHosted(file);
  } catch (error) {
    if (error instanceof StartError) return undefined;
    throw error;
  }
}

/** A misspelt key is also a missing one, and the misspelling is the cause. */
const causeFirst = ({ issues }: z.ZodError) => [
  ...issues.filter(({ code }) => code === 'unrecognized_keys'),
  ...issues,
];

/** Describes a mistake that is not in the value of a setting with a variable of its own. */
function explainPlace(issue: z.core.$ZodIssue): string {
  const path = issue.path.map((key) => keyIn(String(key)));
  if (issue.code === 'unrecognized_keys' && path.length < 2)
    return explainUnknownKey(path[0], issue.keys[0] ?? '');
  return `${path.join('.') || 'the content'} ${issue.message}`;
}

/** Under these keys, a number such as 1.250 is a price or another program's business. */
const FRACTIONS_ALLOWED = ['price', 'extra_settings', 'env', 'command', 'acp', 'headers'];

/** The settings that are passed on to Synapse are read by its rules, and all others as YAML 1.2. */
function readSettings(file: string): unknown {
  const document = readConfigFile(file);
  visit(document, {
    Scalar(_, { value, source = '' }, ancestors) {
      if (typeof value !== 'number') return;
      const keys = ancestors.filter(isPair).map((pair) => keyIn(String(pair.key)));
      if (!keys.some((key) => FRACTIONS_ALLOWED.includes(key)))
        refuseAmbiguousNumber(`${file}: ${keys.join('.')}`, source);
    },
  });
  const raw: unknown = document.toJS() ?? {};
  const place = { section: 'synapse', key: 'extra_settings' };
  if (isMapping(read(raw, place))) write(raw, place, read(readConfigFile(file, SYNAPSE_YAML).toJS(), place));
  return raw;
}

type Place = Pick<Setting, 'section' | 'key'>;

function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function read(raw: unknown, { section, key }: Place): unknown {
  return isMapping(raw) && isMapping(raw[section]) ? raw[section][key] : undefined;
}

/** Leaves a malformed section as it is, for the schema to report. */
function write(raw: unknown, { section, key }: Place, value: unknown): void {
  if (!isMapping(raw)) return;
  const values = (raw[section] ??= {});
  if (isMapping(values)) values[key] = value;
}
