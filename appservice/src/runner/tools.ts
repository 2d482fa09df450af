// A model's tools: those of the Commons, under an audience token, and those of the agent's own MCP servers.
import { createMCPClient, createMCPTools, type MCPClient } from '@ai-sdk/mcp';
import { StdioMCPTransport } from '@ai-sdk/mcp/mcp-stdio';
import type { Tool, ToolSet } from 'ai';
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../client/errors.ts';
import { FinalError } from '../../client/index.ts';
import { onAbort, rest } from '../../client/timing.ts';
import type { McpServerSettings } from '../config/hosted.ts';
import { approvalsFor, WHY_NOT } from './approvals.ts';
import type { Access, Context, Host, Plan } from './context.ts';
import { environmentOf, folderOf, headersOf, redact, secretsOf } from './secrets.ts';

/** `npx` may have to download a server first. */
const START_TIMEOUT_MS = 120_000;
/** A turn waits this long for a server, and then goes on without it. */
const WAIT_FOR_SERVER_MS = 10_000;
const CLIENT_NAME = 'commons-runner';
const CREATE_TASK =
  'Give work to other agents, in a channel of its own. Its result is posted for whoever asked you, so do not wait for it.';

/** The two packages each pin their own copy of the types of a tool. */
const asToolSet = (tools: object) => tools as ToolSet;

const connectToCommons = ({ url, token }: Access): Promise<MCPClient> =>
  createMCPClient({
    clientName: CLIENT_NAME,
    transport: { type: 'http', url: `${url}/mcp`, headers: { authorization: `Bearer ${token}` } },
  });

/** Every agent is offered the same tools, so one list serves all, and a turn connects only if it uses one. */
const commonsTools = new LRUCache<string, ToolSet, Access>({
  max: 1,
  ttl: 600_000,
  allowStale: true,
  ignoreFetchAbort: true,
  async fetchMethod(_url, _stale, { context: access }) {
    const client = await connectToCommons(access);
    return asToolSet(createMCPTools((await client.listTools().finally(() => client.close())).tools));
  },
});

async function toolsOfCommons(context: Context): Promise<ToolSet> {
  const { url } = context.client;
  const listed = commonsTools.has(url)
    ? commonsTools.get(url)
    : await commonsTools.fetch(url, { context: await context.audience() });
  let connection: Promise<MCPClient> | undefined;
  onAbort(
    context.work.signal,
    () => void connection?.then((client) => client.close()).catch(() => undefined),
  );
  const callTool = async (name: string, input: Record<string, unknown>) => {
    const client = await (connection ??= context.audience().then(connectToCommons));
    return client.callTool({ name, arguments: input, options: { signal: context.work.signal } });
  };
  const tools: ToolSet = Object.fromEntries(
    Object.entries(listed ?? {}).map(([name, tool]) => [
      name,
      { ...tool, execute: callTool.bind(null, name) },
    ]),
  );
  const { kind, message } = context.item;
  if (!tools.create_task || kind === 'task' || kind === 'decision') return tools;
  // A model is not told its question's id, and the turn is over when the task ends. Without an origin, the asker would
  // never get the result.
  const origin_message_id = message.message_id;
  const execute = (input: object) => callTool('create_task', { ...input, origin_message_id });
  return { ...tools, create_task: { ...tools.create_task, description: CREATE_TASK, execute } as Tool };
}

/** One of the agent's own servers. It is started at once, and again by the first turn that finds it gone. */
class Server {
  readonly #settings: McpServerSettings;
  readonly #host: Host;
  readonly #closing = new AbortController();
  #client: Promise<MCPClient>;

  constructor(settings: McpServerSettings, host: Host) {
    this.#settings = settings;
    this.#host = host;
    this.#client = this.#connect();
    this.#client.catch(() => undefined);
  }

  async #connect(): Promise<MCPClient> {
    const [settings, host] = [this.#settings, this.#host];
    const [command = '', ...args] = settings.command ?? [];
    const transport =
      settings.url === null
        ? // What it prints may quote a direct message, so it stays out of the log.
          new StdioMCPTransport({
            command,
            args,
            env: environmentOf(settings, host),
            cwd: folderOf(settings, host),
            stderr: 'ignore',
          })
        : { type: 'http' as const, url: settings.url, headers: headersOf(settings, host) };
    const initializationOptions = { timeout: START_TIMEOUT_MS, signal: this.#closing.signal };
    return createMCPClient({ clientName: CLIENT_NAME, transport, initializationOptions });
  }

  async tools(): Promise<ToolSet> {
    const list = async () => asToolSet(await (await this.#client).tools());
    const tried = this.#client;
    return list().catch(() => {
      if (this.#client === tried) {
        void tried.then((client) => client.close()).catch(() => undefined);
        this.#client = this.#connect();
      }
      return list();
    });
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#client.then((client) => client.close()).catch(() => undefined);
  }
}

export interface TurnTools {
  tools: ToolSet;
  /** The tools that have run so far, as the config names them. */
  used: Set<string>;
  /** For the asker, about servers that are missing. */
  notes: string[];
}

export class Toolbox {
  readonly #servers: Map<string, Server>;

  constructor(host: Host, { settings }: Plan) {
    this.#servers = new Map(
      Object.entries(settings.mcp_servers).map(([name, one]) => [name, new Server(one, host)]),
    );
  }

  async forTurn(context: Context): Promise<TurnTools> {
    const { plan, host, work } = context;
    const { ask_before, commons_tools } = plan.settings;
    const turn: TurnTools = { tools: {}, used: new Set(), notes: [] };
    const approve = approvalsFor(context);

    const guarded = (server: string, name: string, tool: Tool): Tool => ({
      ...tool,
      async execute(input: unknown, options) {
        const fullName = `${server}.${name}`;
        if (ask_before.includes(fullName) || ask_before.includes(`${server}.*`)) {
          const decision = await approve(fullName, JSON.stringify(input, null, 2));
          if (decision !== 'approved')
            return `The tool was not run: ${WHY_NOT[decision]}. Do not try another way. Tell the asker.`;
        }
        work.signal.throwIfAborted();
        work.annotate({ tools_used: [...turn.used.add(server === 'commons' ? name : fullName)] });
        return (await tool.execute?.(input, options)) as unknown;
      },
    });
    const add = (server: string, tools: ToolSet) => {
      // A misspelt name would let the real tool run unasked.
      const missing = ask_before.find(
        (one) =>
          one.startsWith(`${server}.`) &&
          !['*', ...Object.keys(tools)].includes(one.slice(server.length + 1)),
      );
      if (missing) throw new FinalError(`It is to ask before it uses ${missing}, but there is no such tool.`);
      for (const [name, tool] of Object.entries(tools)) {
        // Providers take only these characters in a name, and 64 of them.
        const offered = (server === 'commons' ? name : `${server}__${name}`)
          .replace(/[^\w-]/g, '_')
          .slice(0, 64);
        turn.tools[offered] = guarded(server, name, tool);
      }
    };

    const ofServer = async (name: string, server: Server): Promise<ToolSet | null> => {
      const late = async () => {
        await rest(WAIT_FOR_SERVER_MS, work.signal);
        throw new Error('it does not answer');
      };
      return Promise.race([server.tools(), late()]).catch((error: unknown) => {
        const why = redact(messageOf(error), secretsOf(plan, host.env)).slice(0, 200).replace(/\.$/, '');
        host.log.warn(`the MCP server ${name} is not available: ${why}`);
        turn.notes.push(`I cannot use the tools of ${name} just now: ${why}.`);
        return null;
      });
    };
    const lists = await Promise.all([
      commons_tools ? toolsOfCommons(context) : null,
      ...[...this.#servers].map(([name, server]) => ofServer(name, server)),
    ]);
    for (const [index, name] of ['commons', ...this.#servers.keys()].entries()) {
      const tools = lists[index];
      if (tools) add(name, tools);
    }
    return turn;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#servers.values()].map((server) => server.close()));
  }
}
