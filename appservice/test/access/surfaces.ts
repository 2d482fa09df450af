// The three ways in, each with the real list of what it offers.
import { routesOf } from '../../src/api/routes/index.ts';
import { ERROR_STATUS, type ErrorCode } from '../../src/domain/errors.ts';
import { clientFrame } from '../../src/domain/schemas/frames.ts';
import { FEATURES } from '../../src/features/index.ts';
import { type Api, type Fields, Socket } from '../support/index.ts';
import type { Fixture } from './fixture.ts';
import { type Entry, frameTable, routeTable, type Table, toolTable } from './table.ts';

export interface Outcome {
  status: number;
  text: string;
}

export type Caller = Api & { id?: string };

export interface Surface {
  offered(fixture: Fixture): string[] | Promise<string[]>;
  table(fixture: Fixture): Table;
  attempt(caller: Caller, name: string, entry: Entry, fixture: Fixture): Promise<Outcome>;
}

const routes = Object.values(routesOf(FEATURES)).flat();

export const methodOf = (name: string) => routes.find((route) => route.name === name)?.method;

export const MCP_ACCEPT = 'application/json, text/event-stream';

/** Gives the JSON-RPC result, which may come as an event stream. */
export async function overMcp(caller: Api, method: string, params: unknown) {
  const { status, body } = await caller.post<Fields | string>(
    '/mcp',
    { jsonrpc: '2.0', id: 1, method, params },
    { accept: MCP_ACCEPT },
  );
  const text = typeof body === 'string' ? (/^data: (.*)$/m.exec(body)?.[1] ?? '{}') : JSON.stringify(body);
  const { result } = JSON.parse(text) as {
    result?: {
      tools?: { name: string; inputSchema: { properties: Fields } }[];
      content?: { text: string }[];
      isError?: boolean;
    };
  };
  return { status, text, result };
}

export const SURFACES = {
  frames: {
    offered: () => clientFrame.options.map((frame) => frame.shape.type.value),
    table: frameTable,
    async attempt({ url, id = 'owner', token }, type, { input }) {
      const query = token === undefined ? '' : `?auth_token=${token}`;
      const socket = await Socket.open(`${url.replace('http', 'ws')}/ws/instance/${id}${query}`).catch(
        String,
      );
      if (typeof socket === 'string') return { status: Number(/\b\d{3}$/.exec(socket)?.[0]), text: socket };
      const { error } = (await socket.request({ type, ...(input as Fields) })) as {
        error?: { code: ErrorCode };
      };
      await socket.close();
      return { status: error ? ERROR_STATUS[error.code] : 200, text: JSON.stringify(socket.frames) };
    },
  },
  tools: {
    offered: async ({ agents }) =>
      (await overMcp(agents.owner, 'tools/list', {})).result?.tools?.map((tool) => tool.name) ?? [],
    table: toolTable,
    async attempt(caller, name, { input = {} }) {
      const { status, text, result } = await overMcp(caller, 'tools/call', { name, arguments: input });
      if (status !== 200 || !result) return { status: status === 200 ? NaN : status, text };
      const code = result.content?.[0]?.text.split(':')[0] as ErrorCode;
      return { status: result.isError ? ERROR_STATUS[code] : 200, text };
    },
  },
  routes: {
    offered: () => routes.map((route) => route.name),
    table: routeTable,
    async attempt(caller, name, entry, { ids }) {
      const route = routes.find((one) => one.name === name);
      if (!route) throw new Error(`There is no route ${name}.`);
      const values: Partial<Record<string, string>> = { ...ids, ...entry.path };
      const path = route.path.replaceAll(/\{(\w+)\}/g, (_, key: string) => {
        const value = values[key];
        if (value === undefined) throw new Error(`The entry for ${name} gives no ${key}.`);
        return encodeURIComponent(value);
      });
      const { status, body } = await caller.request(
        route.method,
        `${path}?${entry.query ?? ''}`,
        entry.input,
      );
      return { status, text: JSON.stringify(body) };
    },
  },
} satisfies Record<string, Surface>;
