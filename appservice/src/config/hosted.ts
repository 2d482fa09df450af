// The sections `models` and `hosted_agents`, whose keys are names that the operator chooses.
import { z } from 'zod';
import { oneId } from './ids.ts';
import { pathSetting } from './path.ts';
import { keyIn, nearest, spellingOf } from './nearest.ts';

export const PROVIDERS = ['anthropic', 'openai', 'google', 'ollama', 'openai-compatible', 'local'] as const;
export type Provider = (typeof PROVIDERS)[number];

/** Where each provider's key usually is. The others need none. */
export const KEY_VARIABLES: Partial<Record<Provider, string[]>> = {
  anthropic: ['ANTHROPIC_API_KEY'],
  openai: ['OPENAI_API_KEY'],
  google: ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY', 'GOOGLE_API_KEY'],
};

export const CORE_AGENTS = [
  'agent_comprehension',
  'agent_orchestration',
  'agent_reasoning',
  'agent_evaluation',
];

const optional = <Schema extends z.ZodType>(schema: Schema) => schema.nullable().default(null);
/** YAML reads `8080` and `true` as other types, and here they are always text. */
const text = z.preprocess(
  (value) => (typeof value === 'number' || typeof value === 'boolean' ? String(value) : value),
  z.string(),
);
const word = text.pipe(z.string().trim().min(1));
const variable = z.string().regex(/^[A-Z_][A-Z0-9_]*$/, "must be a variable's name, such as MY_API_KEY");
const address = z
  .url({ protocol: /^https?$/ })
  .refine((url) => !URL.parse(url)?.password, 'must not hold a password');
const commandLine = z.array(text).refine(([program]) => Boolean(program), 'must name a program');
const seconds = z.number().positive().max(86_400);

function entry<Shape extends z.ZodRawShape>(shape: Shape) {
  const known = Object.keys(shape);
  const explain = (key: string) => {
    const meant = nearest(key.toLowerCase(), known);
    return `has no setting ${key}; ${meant ? `did you mean ${meant}?` : `it has ${known.join(', ')}`}`;
  };
  return z.preprocess(
    (value) => value ?? {},
    z.strictObject(shape, {
      error: (issue) =>
        issue.code === 'unrecognized_keys' ? explain(keyIn(issue.keys[0] ?? '')) : undefined,
    }),
  );
}

const named = <Schema extends z.ZodType>(name: RegExp, rule: string, schema: Schema) =>
  z.preprocess(
    (value) => value ?? {},
    z.record(z.string().regex(name), schema, {
      error: (issue) => (issue.code === 'invalid_key' ? `must be named with ${rule}` : undefined),
    }),
  );

const model = entry({
  provider: z.preprocess(
    (value) => (typeof value === 'string' ? value.toLowerCase() : value),
    z.enum(PROVIDERS),
  ),
  name: optional(word),
  url: optional(address),
  api_key: optional(word),
  api_key_env: optional(variable),
  fallback: optional(word),
  context_tokens: optional(z.int().min(1_000)),
  max_output_tokens: optional(z.int().positive()),
  timeout_seconds: optional(seconds),
  tools: z.boolean().default(true),
  images: z.boolean().default(true),
  price: optional(entry({ input: z.number().min(0), output: z.number().min(0) })),
}).superRefine(({ provider, name, url }, context) => {
  if (name === null && provider !== 'local') context.addIssue("needs a name: the provider's for the model");
  if (url === null && provider === 'openai-compatible')
    context.addIssue('needs a url, such as http://127.0.0.1:8080/v1');
});

/** What a program is started with. */
const surroundings = {
  cwd: optional(word.pipe(pathSetting)),
  env: named(/^[^=\0]+$/, "a variable's name", text),
  pass_env: z.array(z.string().regex(/^\w+$/, "must be a variable's name")).default([]),
};

const mcpServer = entry({
  command: optional(commandLine),
  ...surroundings,
  url: optional(address),
  headers: named(/^[\w-]+$/, "a header's name", word),
  token_env: optional(variable),
}).refine(({ command, url }) => (command === null) !== (url === null), 'needs either a command or a url');

/** An address alone stands for `url`. */
const remoteAgent = z.preprocess(
  (value) => (typeof value === 'string' ? { url: value } : value),
  entry({ url: address, endpoint: optional(address), token_env: optional(variable) }),
);

const agent = entry({
  enabled: z.boolean().default(true),
  name: optional(word.pipe(z.string().regex(/^[^\p{Cc}]{1,255}$/u, 'must be one short line'))),
  instructions: optional(text),
  capabilities: optional(z.array(word)),
  model: optional(word),
  command: optional(commandLine),
  input: z.enum(['text', 'json']).default('text'),
  acp: optional(commandLine),
  a2a: optional(remoteAgent),
  ...surroundings,
  mcp_servers: named(
    /^(?!commons$)[a-zA-Z][\w-]{0,23}$/,
    'up to 24 letters, digits, _ or -, and not `commons`',
    mcpServer,
  ),
  commons_tools: z.boolean().default(true),
  ask_before: z.array(z.string().regex(/^[\w-]+\..+$/, 'must be SERVER.TOOL or SERVER.*')).default([]),
  approvers: optional(
    z
      .array(oneId.regex(/^@[^:\s]+:[\w.:[\]-]+$/, 'must be a Matrix id such as "@name:example.org"'))
      .min(1)
      .max(20),
  ),
  approval_seconds: seconds.min(1).default(900),
  senders: optional(
    z
      .array(
        oneId.regex(
          /^([a-z0-9][a-z0-9_.-]{0,63}|[*]|([*]|@[^:\s]+):[\w.:[\]-]+)$/,
          'must be an id, "*:server" or "*"',
        ),
      )
      .max(1_000),
  ),
  transcription: optional(word),
  tokens_per_day: optional(z.int().positive()),
  max_steps: z.int().min(1).max(1_000).default(20),
  timeout_seconds: seconds.default(1_800),
  concurrency: z.int().min(1).max(50).default(4),
}).superRefine((one, context) => {
  const refuse = (key: string, message: string) => {
    context.addIssue({ code: 'custom', path: [key], message });
  };
  if ([one.model, one.command, one.acp, one.a2a].filter(Boolean).length > 1)
    context.addIssue('may have only one of model, command, acp and a2a');
  if (one.a2a) {
    const given = { mcp_servers: Object.keys(one.mcp_servers), ask_before: one.ask_before };
    for (const [key, list] of Object.entries(given))
      if (list.length > 0)
        refuse(key, 'does not apply to a remote agent, which has its own tools; remove it');
    if (one.tokens_per_day !== null)
      refuse('tokens_per_day', 'cannot be counted for a remote agent; remove it');
  }
  if (one.command && Object.keys(one.mcp_servers).length > 0)
    refuse('mcp_servers', 'cannot be given to a command; remove it');
  if (one.command && one.tokens_per_day !== null)
    refuse('tokens_per_day', 'cannot be counted for a command; remove it');
  if ((one.command ?? one.acp) && one.ask_before.length > 0)
    refuse('ask_before', 'works only with a model, since a program calls its tools itself; remove it');
  for (const [server = ''] of one.ask_before.map((tool) => tool.split('.')))
    if (server !== 'commons' && !Object.hasOwn(one.mcp_servers, server))
      refuse('ask_before', `names the server ${server}, which is not in its mcp_servers`);
});

export const hostedSections = {
  models: named(/^[\w.-]{1,64}$/, 'up to 64 letters, digits, _ . or -', model),
  hosted_agents: named(
    /^(?!(system|conversations)$)[a-z0-9][a-z0-9_.-]{0,63}$/,
    'up to 64 lower-case letters, digits, _ . or -, and not `system`; `name:` gives the name that people see',
    agent,
  ).superRefine(checkAgentNames),
};

/** Two agents with one name could not be told apart in a mention. `agent_reasoning` is "Reasoning Agent". */
function checkAgentNames(agents: Record<string, AgentSettings>, context: z.RefinementCtx): void {
  const owners = new Map(
    CORE_AGENTS.flatMap((id) => [id, id.split('_').reverse().join('')].map((name) => [spellingOf(name), id])),
  );
  for (const [id, { name, enabled }] of Object.entries(agents)) {
    if (!enabled) continue;
    const spellings = [id, name ?? id].map(spellingOf);
    const other = spellings
      .map((one) => owners.get(one))
      .find((owner) => owner !== undefined && owner !== id);
    if (other !== undefined) {
      const message = `has the name of the agent ${other}; choose another, or put these settings under ${other}`;
      context.addIssue({ code: 'custom', path: [id], message });
    }
    for (const spelling of spellings) owners.set(spelling, id);
  }
}

export type ModelSettings = z.output<typeof model>;
export type McpServerSettings = z.output<typeof mcpServer>;
export type RemoteSettings = z.output<typeof remoteAgent>;
export type AgentSettings = z.output<typeof agent>;

export interface Hosted {
  models: Record<string, ModelSettings>;
  hosted_agents: Record<string, AgentSettings>;
}

/** Refuses a name that no model has. */
export function checkModelNames({ models, hosted_agents }: Hosted, context: z.RefinementCtx): void {
  const check = (path: string[], name: string | null) => {
    if (name !== null && !Object.hasOwn(models, name))
      context.addIssue({ code: 'custom', path, message: 'must be the name of an entry under `models:`' });
  };
  for (const [name, { fallback }] of Object.entries(models)) check(['models', name, 'fallback'], fallback);
  for (const [id, one] of Object.entries(hosted_agents)) {
    if (!one.enabled) continue;
    check(['hosted_agents', id, 'model'], one.model);
    check(['hosted_agents', id, 'transcription'], one.transcription);
    if (!(one.model ?? one.command ?? one.acp ?? one.a2a ?? models.default)) {
      const message = 'needs a model, a command, acp or a2a, since there is no models.default';
      context.addIssue({ code: 'custom', path: ['hosted_agents', id], message });
    }
  }
}

/** The agents to run, by id. `models.default` is behind the CORE agents, and behind any that names nothing else. */
export function agentsToRun({ models, hosted_agents }: Hosted): Record<string, AgentSettings> {
  const core = models.default ? CORE_AGENTS.map((id) => [id, agent.parse({})] as const) : [];
  const all = Object.entries({ ...Object.fromEntries(core), ...hosted_agents });
  return Object.fromEntries(
    all
      .filter(([, one]) => one.enabled)
      .map(([id, one]) => [
        id,
        {
          ...one,
          model: one.model ?? (one.command || one.acp || one.a2a ? null : 'default'),
          transcription: one.transcription ?? (models.transcription ? 'transcription' : null),
        },
      ]),
  );
}

export const needsRunner = (hosted: Hosted): boolean =>
  Object.keys(hosted.models).length + Object.keys(agentsToRun(hosted)).length > 0;
