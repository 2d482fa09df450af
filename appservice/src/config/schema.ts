import { z } from 'zod';
import { checkModelNames, hostedSections } from './hosted.ts';
import { oneId } from './ids.ts';
import { pathSetting } from './path.ts';

/** As `encryption.key`, it says that direct messages are to be stored plain. */
export const NO_KEY = 'none';

const secret = z.string().min(16, 'must be at least 16 characters; `openssl rand -hex 32` makes one');
const KEY_RULE = 'must be at least 32 characters; `openssl rand -hex 32` makes one';
const key = z.string().trim().min(32, KEY_RULE);
const httpUrl = z.url({ protocol: /^https?$/ }).transform((url) => url.replace(/\/+$/, ''));
export const serverName = z
  .string()
  .regex(/^(\[[0-9a-f:.]+\]|[a-z0-9.-]+)(:\d{1,5})?$/, 'must be a lower-case host name such as example.org');
/** Matrix has its routes at the root of a host, and phones refuse plain HTTP. */
export const httpsOrigin = z
  .string()
  .refine((text) => {
    const url = URL.parse(text);
    return url !== null && url.href === `https://${url.host}/` && serverName.safeParse(url.host).success;
  }, 'must be https:// and a host with no path, such as https://commons.example.org')
  .transform((text) => new URL(text).origin);
const seconds = z.number().positive().max(2_000_000);
const count = z.int().positive();
const hours = z.number().positive().max(1_000_000);

/** A section may be left out, or left empty as YAML's `section:`. */
const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess((value) => value ?? {}, z.strictObject(shape));

/** Every setting and its default. `bridge-config/config.yaml` explains them, and a test keeps the two equal. */
export const sections = {
  homeserver: section({
    url: httpUrl.default('http://127.0.0.1:8008'),
    public_url: httpUrl.nullable().default(null),
    server_name: serverName.default('localhost'),
    room_version: z.coerce
      .string()
      .pipe(z.enum(['10', '11', '12']))
      .default('11'),
    admin_token: z.string().nullable().default(null),
    database_url: z.string().min(1).nullable().default(null),
  }),
  appservice: section({
    id: z.string().min(1).default('consciousness-commons'),
    url: httpUrl.default('http://127.0.0.1:8001'),
    prefix: z
      .string()
      .regex(/^[a-z_][a-z0-9_]{0,31}$/, 'must be up to 32 lower-case letters, digits or underscores')
      .default('commons'),
    as_token: secret,
    hs_token: secret,
  }),
  database: section({
    url: z.string().min(1).default('postgres://commons@127.0.0.1:5432/commons'),
  }),
  encryption: section({
    key: z
      .string()
      .trim()
      .refine((text) => text === NO_KEY || key.safeParse(text).success, KEY_RULE)
      .nullable()
      .default(null),
    other_keys: z.array(key).default([]),
    devices_in_advance: z.boolean().default(true),
  }),
  api: section({
    host: z.string().min(1).default('127.0.0.1'),
    port: z.int().min(1).max(65535).default(8001),
    public_url: httpUrl.nullable().default(null),
    admin_token: secret,
  }),
  people: section({
    allowed: z
      .array(
        oneId.regex(
          /^(\*|@[^:\s*]+:[\w.:[\]-]+)$/,
          'must list Matrix ids such as "@name:example.org", or "*"',
        ),
      )
      .default(['*']),
    operator: oneId
      .regex(/^@[^:]+:[\w.:[\]-]+$/, 'must be a Matrix id such as @name:example.org')
      .nullable()
      .default(null),
    invite_operator_to_teams: z.boolean().default(true),
    token_hours: hours.default(720),
  }),
  agents: section({
    lease_seconds: seconds.default(300),
    attempts: count.default(5),
    stream_idle_seconds: seconds.default(120),
    loop_limit: z.int().min(0).max(100_000).default(50),
    loop_hold_minutes: z.number().positive().max(1_000_000).default(60),
    requests_per_second: count.default(200),
    request_burst: count.default(2_000),
  }),
  federation: section({
    allowed_servers: z
      .array(
        z
          .string()
          .refine(
            (name) => name === '*' || serverName.safeParse(name).success,
            'must be a lower-case host name such as example.org, or "*"',
          ),
      )
      .default([]),
    trusted_servers: z.array(serverName).default([]),
    denied_servers: z.array(serverName).default([]),
  }),
  patterns: section({
    threshold: count.max(1000).default(3),
    human_votes: z.int().min(0).max(1000).default(0),
    recall_wait_ms: z.int().min(0).max(10_000).default(150),
  }),
  search: section({
    model: z.string().trim().min(1).default('local'),
    url: httpUrl.nullable().default(null),
    api_key_env: z
      .string()
      .regex(/^[A-Za-z_]\w*$/, 'must be the name of an environment variable, and not the key itself')
      .nullable()
      .default(null),
  }).refine(({ model, url }) => model === 'none' || (model === 'local') === (url === null), {
    path: ['model'],
    error: 'must be local or none, or with search.url the name of a model there',
  }),
  announcements: section({
    emergence: z.boolean().default(true),
    welcome: z.boolean().default(true),
  }),
  presence: section({
    heartbeat_seconds: seconds.default(30),
    offline_after_seconds: seconds.default(60),
    matrix_refresh_seconds: seconds.default(20),
    matrix_timeout_seconds: seconds.nullable().default(null),
    matrix_requests_per_second: count.default(20),
  }),
  files: section({
    max_bytes: count.default(50 * 1024 * 1024),
  }),
  retention: section({
    feed_hours: hours.default(168),
    archived_channel_hours: hours.default(24),
    task_hours: hours.nullable().default(null),
    direct_message_hours: hours.nullable().default(null),
    audit_hours: hours.nullable().default(null),
    sweep_seconds: seconds.default(60),
  }),
  backup: section({
    // Release 0.1.0 wrote `try` into every config file. It means the same as `require`.
    before_migration: z.enum(['require', 'skip', 'try']).default('require'),
    folder: pathSetting.nullable().default(null),
    keep: count.nullable().default(null),
  }),
  relay: section({
    max_entries: count.default(20_000),
    max_entries_per_channel: count.default(10_000),
    max_entries_per_sender: count.default(2_000),
    notice_after_entries: count.default(30),
    catch_up_seconds: seconds.default(300),
    behind_seconds: seconds.default(30),
  }),
  synapse: section({
    open_registration: z.boolean().default(false),
    extra_settings: z.record(z.string(), z.unknown()).default({}),
  }),
  element: section({
    source: pathSetting.nullable().default(null),
    sha256: z
      .string()
      .toLowerCase()
      .regex(/^[0-9a-f]{64}$/, 'must be 64 hexadecimal digits')
      .nullable()
      .default(null),
  }),
  proxy: section({
    public_url: httpsOrigin.nullable().default(null),
    element_url: httpsOrigin.nullable().default(null),
    serve_server_name: z.boolean().default(true),
    extra_options: z.array(z.string()).default([]),
    extra_directives: z.array(z.string()).default([]),
  }),
  health: section({
    disk: pathSetting.nullable().default(null),
    min_free_bytes: z
      .int()
      .nonnegative()
      .default(1024 * 1024 * 1024),
    slow_seconds: seconds.default(1),
    restart_after_seconds: seconds.min(5).nullable().default(60),
  }),
  log: section({
    level: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
    max_bytes: count.default(10 * 1024 * 1024),
    old_files: count.max(1000).default(5),
  }),
};

export const configSchema = z.strictObject({ ...sections, ...hostedSections }).superRefine(checkModelNames);

export type Config = z.output<typeof configSchema>;

/** Where people's browsers reach the Commons. */
export const publicUrlOf = ({ api, appservice }: Config): string => api.public_url ?? appservice.url;
