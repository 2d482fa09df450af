// One process of a coding assistant, with one session in it, over the Agent Client Protocol.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk/unstable';
import { messageOf } from '../../client/errors.ts';
import { FinalError } from '../../client/index.ts';
import { rest } from '../../client/timing.ts';
import type { Access, Host, Plan } from './context.ts';
import { KILL_AFTER_MS, lastLineOf, signalGroup } from './run-program.ts';
import { environmentOf, headersOf, withQuotation } from './secrets.ts';

const AUTHENTICATION_REQUIRED = -32_000;

export type OnPermission = (request: acp.RequestPermissionRequest) => Promise<acp.RequestPermissionResponse>;

const pairs = (values: Record<string, string>) =>
  Object.entries(values).map(([name, value]) => ({ name, value }));

function serversOf(
  host: Host,
  { settings }: Plan,
  { url, token }: Access,
  takesHttp: boolean,
): acp.McpServer[] {
  const program = (name: string, [command = '', ...args]: string[], env: Record<string, string>) => ({
    name,
    command,
    args,
    env: pairs(env),
  });
  const web = (name: string, address: string, headers: Record<string, string>) => {
    if (!takesHttp)
      throw new FinalError(`The assistant cannot use ${name}, since it takes no MCP server by address.`);
    return { type: 'http' as const, name, url: address, headers: pairs(headers) };
  };
  const own = Object.entries(settings.mcp_servers).map(([name, server]) =>
    server.url === null
      ? program(name, server.command ?? [], environmentOf(server, host))
      : web(name, server.url, headersOf(server, host)),
  );
  if (!settings.commons_tools) return own;
  const commons = takesHttp
    ? web('commons', `${url}/mcp`, { Authorization: `Bearer ${token}` })
    : program('commons', host.mcpCommand, { COMMONS_URL: url, COMMONS_TOKEN: token });
  return [commons, ...own];
}

export class AcpSession {
  /** The fingerprints of the messages that it has been given. */
  readonly seen = new Set<string>();
  readonly audience: Access;
  /** Set for the length of a turn. Outside one, nothing is permitted. */
  onPermission: OnPermission | undefined;
  name = 'assistant';
  takesImages = false;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #connection: acp.ClientConnection;
  readonly #exited: Promise<unknown>;
  readonly #start: () => Promise<acp.ActiveSession>;
  #session: Promise<acp.ActiveSession> | undefined;
  readonly #complaint: () => string;
  #cannotRun: Error | undefined;

  constructor(host: Host, plan: Plan, audience: Access, cwd: string) {
    const [program = '', ...args] = plan.settings.acp ?? [];
    const env = {
      ...environmentOf(plan.settings, host),
      COMMONS_URL: audience.url,
      COMMONS_TOKEN: audience.token,
    };
    // It gets its own process group, so that whatever it starts can be ended with it.
    const child = spawn(program, args, { cwd, env, detached: true });
    this.#child = child;
    this.audience = audience;
    this.#exited = once(child, 'exit').catch((error: unknown) => (this.#cannotRun = error as Error));
    child.stdin.on('error', () => undefined);
    this.#complaint = lastLineOf(child.stderr);

    this.#connection = acp
      .client({ name: 'commons-runner' })
      .onRequest(
        acp.methods.client.session.requestPermission,
        ({ params }) => this.onPermission?.(params) ?? { outcome: { outcome: 'cancelled' } },
      )
      .connect(
        acp.ndJsonStream(
          Writable.toWeb(child.stdin),
          Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>,
        ),
      );
    const { agent } = this.#connection;
    // Something that it started may hold its output open.
    void this.#exited
      .then(() => rest(100))
      .then(() => {
        this.#connection.close();
      });
    this.#start = async () => {
      const { agentCapabilities: can, agentInfo } = await agent.request(acp.methods.agent.initialize, {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientCapabilities: {},
      });
      this.name = agentInfo?.name ?? this.name;
      this.takesImages = can?.promptCapabilities?.image === true;
      const mcpServers = serversOf(host, plan, audience, can?.mcpCapabilities?.http === true);
      return agent.buildSession({ cwd, mcpServers }).start();
    };
  }

  get isOpen(): boolean {
    return !this.#connection.signal.aborted;
  }

  ready(): Promise<acp.ActiveSession> {
    return (this.#session ??= this.#start());
  }

  /** Says what went wrong, in words for the asker. */
  async explain(error: unknown): Promise<Error> {
    if (error instanceof FinalError) return error;
    if (error instanceof acp.RequestError) {
      const words = [error.message, ...(error.data ? [JSON.stringify(error.data)] : [])].join(' ');
      return error.code === AUTHENTICATION_REQUIRED
        ? new FinalError(withQuotation('The assistant is not signed in.', error.message))
        : new Error(withQuotation('The assistant failed.', words));
    }
    await Promise.race([this.#exited, rest(500)]);
    if (this.#cannotRun) return new FinalError(`The assistant could not be run: ${this.#cannotRun.message}.`);
    return new Error(
      withQuotation('The assistant ended before it had answered.', this.#complaint() || messageOf(error)),
    );
  }

  async close(): Promise<void> {
    this.#connection.close();
    signalGroup(this.#child, 'SIGTERM');
    await Promise.race([this.#exited, rest(KILL_AFTER_MS)]);
    signalGroup(this.#child, 'SIGKILL');
  }
}
