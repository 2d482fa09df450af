// Keys, the variables of children, and keeping both out of messages and logs.
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { FinalError } from '../../client/index.ts';
import { KEY_VARIABLES, type McpServerSettings, type ModelSettings } from '../config/hosted.ts';
import type { Host, Plan } from './context.ts';

type Env = NodeJS.ProcessEnv;
type Program = Pick<McpServerSettings, 'cwd' | 'env' | 'pass_env'>;

/** Hardly any program runs without these. */
const BASIC_VARIABLES = ['HOME', 'LANG', 'LOGNAME', 'PATH', 'SHELL', 'TERM', 'TMPDIR', 'USER'];
/** A shorter value is no key, and hiding it would garble ordinary words. */
const SHORTEST_SECRET = 6;
const QUOTATION = ' It said: ';

export function keyVariablesOf({ provider, api_key_env }: ModelSettings): string[] {
  if (provider === 'local') return ['COMMONS_LOCAL_MODEL_KEY'];
  return api_key_env === null ? (KEY_VARIABLES[provider] ?? []) : [api_key_env];
}

export const keyOf = (model: ModelSettings, env: Env): string | undefined =>
  model.api_key ??
  keyVariablesOf(model)
    .map((name) => env[name]?.trim())
    .find(Boolean);

export function valueOf(name: string, env: Env): string {
  const value = env[name];
  if (value === undefined) throw new FinalError(`It needs ${name}, which is not set where the runner runs.`);
  return value;
}

/** A child has the basic variables, those that the config passes on or sets, and no other. */
export const environmentOf = ({ env, pass_env }: Program, host: Host): Record<string, string> => ({
  ...Object.fromEntries(
    [...BASIC_VARIABLES.filter((name) => name in host.env), ...pass_env].map((name) => [
      name,
      valueOf(name, host.env),
    ]),
  ),
  ...env,
});

export const headersOf = ({ headers, token_env }: McpServerSettings, host: Host): Record<string, string> => ({
  ...headers,
  ...(token_env && { authorization: `Bearer ${valueOf(token_env, host.env).trim()}` }),
});

export const folderOf = ({ cwd }: Program, host: Host): string =>
  resolve(host.folder, (cwd ?? '').replace(/^~(?=\/|$)/, homedir));

export function secretsOf({ settings, models, transcribers }: Plan, env: Env): (string | undefined)[] {
  const servers = Object.values(settings.mcp_servers);
  return [
    ...[...models, ...transcribers].map((model) => keyOf(model, env)),
    env[settings.a2a?.token_env ?? '']?.trim(),
    ...[settings, ...servers].flatMap((program) => [
      ...program.pass_env.map((name) => env[name]),
      ...Object.entries(program.env).flatMap(([name, value]) =>
        /key|token|secret|pass/i.test(name) ? value : [],
      ),
    ]),
    ...servers.flatMap(({ headers, token_env }) => [...Object.values(headers), env[token_env ?? '']]),
  ];
}

export const redact = (text: string, secrets: (string | undefined)[]): string =>
  secrets.reduce<string>(
    (rest, secret = '') => (secret.length < SHORTEST_SECRET ? rest : rest.replaceAll(secret, '[hidden]')),
    text,
  );

/** Adds the words of a provider or a program to ours. They may quote a message, so they are never logged. */
export const withQuotation = (sentence: string, words: string): string =>
  words.trim() === '' ? sentence : sentence + QUOTATION + words.trim();

export const withoutQuotation = (message: string): string => message.split(QUOTATION, 1).join('');
