// All that a program can rely on in a release or in this checkout. Both are asked in the same way, from outside.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import ts from 'typescript';
import { parse, stringify } from 'yaml';
import { Command } from '../support/command.ts';
import { emptyDatabase, type Fields, ok, onCleanup, scratchFolder, until } from '../support/index.ts';
import { reservePorts } from '../support/ports.ts';
import { commonsIn, ReleaseApi } from '../support/releases.ts';
import { type Parts, resolved, type Schema } from './compare.ts';

export type Settings = Record<string, Fields>;

/** `commons serve` with one agent. No homeserver is needed to ask it what it offers. */
export interface Service {
  folder: string;
  url: string;
  token: string;
  settings: Settings;
}

/** The output of a program that must succeed. */
export async function outputOf(command: Command): Promise<string> {
  const { code, stdout, stderr } = await command.ended;
  if (code !== 0) throw new Error(`It exited with ${String(code)}: ${stderr}${stdout}`);
  return stdout;
}

export function configFile(settings: Settings): string {
  const file = join(scratchFolder(), 'config.yaml');
  writeFileSync(file, stringify(settings), { mode: 0o600 });
  return file;
}

export async function serve(folder: string): Promise<Service> {
  const ports = await reservePorts();
  onCleanup(() => {
    ports.release();
  });
  const url = `http://127.0.0.1:${ports.base}`;
  const secret = (name: string) => `the-${name}-token-of-this-test`;
  const settings = {
    homeserver: { url: `http://127.0.0.1:${ports.base + 1}` },
    appservice: { as_token: secret('as'), hs_token: secret('hs') },
    database: { url: await emptyDatabase() },
    encryption: { key: secret('long encryption') },
    api: { port: ports.base, admin_token: secret('admin') },
  };
  commonsIn(folder, ['serve', '--config', configFile(settings)]);
  const admin = new ReleaseApi(url, settings.api.admin_token);
  await until(`the service of ${folder}`, () => ok(admin.get('/api/relay')));
  const registration = { instance_id: 'scout', instance_name: 'Scout', instance_type: 'agent' };
  const { token } = await ok(admin.post<{ token: string }>('/api/instances', registration));
  return { folder, url, token, settings };
}

const named = (names: string[]): Parts => Object.fromEntries(names.map((name) => [name, { schema: {} }]));

type Content = Record<string, { schema?: Schema }>;

interface Operation {
  parameters?: { name: string; in: string; required?: boolean; schema: Schema }[];
  requestBody?: { required?: boolean; content: Content };
  responses: Record<string, { content?: Content }>;
}

export interface OpenApi {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema> };
}

export const openApiOf = ({ url }: Service) => ok(new ReleaseApi(url).get<OpenApi>('/api/openapi.json'));

function requestOf({ parameters = [], requestBody }: Operation): Schema {
  const bodies: Record<string, { schema?: Schema }> = {
    'application/json': { schema: { type: 'object' } },
    ...requestBody?.content,
  };
  return {
    type: 'object',
    properties: Object.fromEntries([
      ...parameters.map((one): [string, Schema] => [`${one.in} ${one.name}`, one.schema]),
      ...Object.entries(bodies).map(([type, { schema = {} }]): [string, Schema] => [type, schema]),
    ]),
    required: [
      ...parameters.filter((one) => one.required).map((one) => `${one.in} ${one.name}`),
      ...(requestBody?.required ? ['a body'] : []),
    ],
  };
}

export function routesIn(document: OpenApi): Parts {
  const parts: Parts = {};
  for (const [path, operations] of Object.entries(resolved(document).paths)) {
    for (const [method, operation] of Object.entries(operations)) {
      const route = `${method.toUpperCase()} ${path}`;
      parts[route] = { schema: requestOf(operation), isInput: true };
      for (const [status, { content = {} }] of Object.entries(operation.responses))
        for (const [type, { schema = {} }] of Object.entries(content))
          parts[`${route} ${status} ${type}`] = { schema, isOutput: true };
    }
  }
  return parts;
}

export function framesIn(document: OpenApi): Parts {
  const { ClientFrame, ServerFrame } = resolved(document).components.schemas;
  return {
    ...(ClientFrame && { ClientFrame: { schema: ClientFrame, isInput: true } }),
    ...(ServerFrame && { ServerFrame: { schema: ServerFrame, isOutput: true } }),
  };
}

/** What is served besides the API. No document lists these, and probes, bookmarks and rooms' widgets name them. */
const PAGES = ['/', '/healthz', '/readyz', '/metrics', '/openapi.json', '/dashboard', '/dashboard/widget'];

async function pagesOf({ url }: Service): Promise<Parts> {
  const answers = await Promise.all(PAGES.map((path) => fetch(url + path, { redirect: 'manual' })));
  return named(PAGES.filter((_, index) => answers[index]?.status !== 404));
}

async function toolsOf({ url, token }: Service): Promise<Parts> {
  const client = new Client({ name: 'test', version: '1' });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
  const { tools } = await client.listTools().finally(() => client.close());
  return Object.fromEntries(
    tools.map(({ name, inputSchema }) => [name, { schema: resolved(inputSchema as Schema), isInput: true }]),
  );
}

async function metricsOf({ url }: Service): Promise<Parts> {
  const text = await (await fetch(`${url}/metrics`)).text();
  const types = [...text.matchAll(/^# TYPE (\S+) (\S+)/gm)].map(
    ([, name, type]) => `the ${String(type)} ${String(name)}`,
  );
  // A histogram's bounds may move, and the series of Node's own metrics depend on what it is doing.
  const labels = [...text.matchAll(/^(commons_\w+)\{(.*)\}/gm)].flatMap(([, name, list = '']) =>
    list.split(',').map((label) => `${String(name)}{${label.replace(/^le=.*/, 'le')}}`),
  );
  return named([...types, ...labels]);
}

/** Other servers and bots both read and send these. */
function eventsOf({ folder }: Service): Parts {
  const document = JSON.parse(readFileSync(join(folder, 'schema/events.json'), 'utf8')) as {
    $defs: Record<string, Schema>;
  };
  return Object.fromEntries(
    Object.entries(resolved(document).$defs).map(([type, schema]) => [
      type,
      { schema, isInput: true, isOutput: true },
    ]),
  );
}

async function commandsOf({ folder }: Service): Promise<Parts> {
  const preload = ['--import', new URL('print-commands.ts', import.meta.url).href];
  return JSON.parse(
    await outputOf(new Command([process.execPath, ...preload, join(folder, 'bin/commons.js')])),
  ) as Parts;
}

/** Each entry point, with its values, its types and their public members, as the compiler sees them. */
function exportsOf({ folder }: Service): Parts {
  const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as {
    name: string;
    bin: Record<string, string>;
    exports: Record<string, string | { 'commons-source': string }>;
  };
  const entries = Object.entries(manifest.exports).flatMap(([path, target]) =>
    typeof target === 'string'
      ? []
      : [{ path: join(manifest.name, path), file: join(folder, target['commons-source']) }],
  );
  const program = ts.createProgram(
    entries.map(({ file }) => file),
    {
      module: ts.ModuleKind.NodeNext,
      strict: true,
      allowImportingTsExtensions: true,
      noEmit: true,
      types: [],
    },
  );
  const checker = program.getTypeChecker();
  const names = Object.keys(manifest.exports).map((path) => join(manifest.name, path));
  for (const { path, file } of entries) {
    const source = program.getSourceFile(file);
    const module = source && checker.getSymbolAtLocation(source);
    for (const exported of module ? checker.getExportsOfModule(module) : []) {
      const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      const isTypeOnly = exported.declarations?.some(ts.isTypeOnlyImportOrExportDeclaration);
      if (symbol.flags & ts.SymbolFlags.Value && !isTypeOnly)
        names.push(`${path}: the value ${exported.name}`);
      if (!(symbol.flags & ts.SymbolFlags.Type)) continue;
      names.push(`${path}: the type ${exported.name}`);
      for (const { name } of checker.getDeclaredTypeOfSymbol(symbol).getProperties())
        if (!/^(#|__@)/.test(name)) names.push(`${path}: ${exported.name}.${name}`);
    }
  }
  return named([...names, ...Object.keys(manifest.bin).map((name) => `the program ${name}`)]);
}

/** How to read each kind of part. */
export const KINDS = {
  routes: async (service) => routesIn(await openApiOf(service)),
  frames: async (service) => framesIn(await openApiOf(service)),
  pages: pagesOf,
  'MCP tools': toolsOf,
  metrics: metricsOf,
  'Matrix events': eventsOf,
  commands: commandsOf,
  exports: exportsOf,
} satisfies Record<string, (service: Service) => Parts | Promise<Parts>>;

/** Every setting as the program has understood it. A backup records that. */
export async function settingsOf(
  { folder }: Service,
  flags: string[],
  env?: NodeJS.ProcessEnv,
): Promise<Settings> {
  const backup = join(scratchFolder(), 'backup');
  await outputOf(commonsIn(folder, ['backup', backup, ...flags], env));
  return parse(readFileSync(join(backup, 'config.yaml'), 'utf8')) as Settings;
}

/** The values of each setting that is a choice. Only a release is asked, since this reads its source. */
export async function choicesOf({
  folder,
}: Service): Promise<{ section: string; key: string; values: string[] }[]> {
  const script = `
    import { z } from 'zod';
    import { settings } from './appservice/src/config/settings.ts';
    const valuesOf = (schema) => z.toJSONSchema(schema, { unrepresentable: 'any' }).enum;
    const all = settings.map(({ section, key, schema }) => ({ section, key, values: valuesOf(schema) }));
    console.log(JSON.stringify(all.filter(({ values }) => values)));`;
  const command = new Command([process.execPath, '--input-type=module', '--eval', script], { cwd: folder });
  return JSON.parse(await outputOf(command)) as Awaited<ReturnType<typeof choicesOf>>;
}
