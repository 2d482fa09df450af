import { parse } from 'yaml';
import { z } from 'zod';
import { nearest } from './nearest.ts';
import { type Config, configSchema, sections } from './schema.ts';
import { StartError } from './start-error.ts';
import { SYNAPSE_YAML } from './synapse-yaml.ts';

/** Some of the settings, grouped as in the file. */
export type PartialConfig = { [Section in keyof Config]?: Partial<Config[Section]> };

export interface Setting {
  section: string;
  key: string;
  /** `api.port` */
  path: string;
  /** `COMMONS_API_PORT` */
  variable: string;
  schema: z.ZodType;
}

export const sectionNames = Object.keys(configSchema.shape);

export const variableName = (...parts: string[]) => ['commons', ...parts].join('_').toUpperCase();

/** Every setting, read off the schema, so that a new key needs no other change. */
export const settings: Setting[] = Object.entries(sections).flatMap(([section, { out }]) =>
  Object.entries<z.ZodType>(out.shape).map(([key, schema]) => ({
    section,
    key,
    path: `${section}.${key}`,
    variable: variableName(section, key),
    schema,
  })),
);

/** In much of the world 20.000 is twenty thousand, and in YAML it is twenty. */
export function refuseAmbiguousNumber(name: string, written: string): void {
  if (!/^[1-9]\d{0,2}\.\d\d0$/.test(written.trim())) return;
  throw new StartError(
    `${name} has a point that may separate thousands; leave out the point, or for a fraction the final zeros`,
  );
}

/**
 * Reads text as the type that its setting takes: variables are always text, and templates quote
 * everything. Text stays text wherever it may, so that a token of digits does not become a number.
 */
export function fromText({ schema, path }: Setting, text: string): unknown {
  if (text === 'null' && schema.safeParse(null).success) return null;
  const mismatch = schema.safeParse(text).error?.issues.find((issue) => issue.code === 'invalid_type');
  if (!mismatch) return text;
  if (mismatch.expected === 'boolean') return z.stringbool().safeParse(text).data ?? text;
  try {
    return parse(text, { logLevel: 'error', ...(path === 'synapse.extra_settings' && SYNAPSE_YAML) }) ?? text;
  } catch {
    return text;
  }
}

/** The settings that the environment overrides. An empty variable counts as unset, as in Compose. */
export function readEnvironment(env: NodeJS.ProcessEnv): Map<Setting, string> {
  const overrides = new Map<Setting, string>();
  for (const [variable, text] of Object.entries(env)) {
    if (!variable.startsWith('COMMONS_') || !text) continue;
    const setting = settings.find((candidate) => candidate.variable === variable);
    if (setting) overrides.set(setting, text);
    else refuseIfMistaken(variable);
  }
  return overrides;
}

/** Names outside our sections, such as COMMONS_HOME or an agent's COMMONS_TOKEN, are not settings. */
function refuseIfMistaken(variable: string): void {
  const variables = settings.map((setting) => setting.variable);
  const meant = nearest(variable, variables);
  if (meant) throw new StartError(`${variable} is not a setting; did you mean ${meant}?`);

  const prefix = sectionNames.map((name) => variableName(name, '')).find((name) => variable.startsWith(name));
  if (prefix) {
    const siblings = variables.filter((name) => name.startsWith(prefix));
    const advice = siblings.length > 0 ? `has ${siblings.join(', ')}` : 'is set only in the config file';
    throw new StartError(`${variable} is not a setting; that section ${advice}`);
  }
}
