// MCP over stdio. The tools are the service's, and each request is passed on to its `/mcp`.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { McpServer, ProtocolError } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import manifest from '../../../package.json' with { type: 'json' };
import { StartError } from '../config/start-error.ts';
import { refusalIn, resolveTarget, type TargetOptions } from './target.ts';

/** Connects anew each time, since the Commons may have started again, on another port. */
async function withCommons<Answer>(
  options: TargetOptions,
  use: (client: Client) => Answer | Promise<Answer>,
) {
  const { url, token } = await resolveTarget(options);
  // The SDK would take a refusal for the start of OAuth, or for an older protocol, and lose its message.
  let fault: string | undefined;
  const transport = new StreamableHTTPClientTransport(new URL(`${url}/mcp`), {
    requestInit: { headers: { authorization: `Bearer ${token}` } },
    fetch: async (address, init) => {
      const response = await fetch(address, init).catch((error: unknown) => {
        fault = `the Commons does not answer at ${url}; start it with \`commons up\``;
        throw error;
      });
      if (!response.ok)
        fault = refusalIn(
          await response
            .clone()
            .json()
            .catch(() => undefined),
        )?.message;
      return response;
    },
  });
  const client = new Client(
    { name: 'commons mcp', version: manifest.version },
    { versionNegotiation: { mode: 'auto' } },
  );
  try {
    await client.connect(transport);
    return await use(client);
  } catch (error) {
    if (fault === undefined && error instanceof ProtocolError) throw error;
    throw new StartError(
      fault ?? `no answer in MCP from ${url}/mcp (${String(error).replace(/\n[^]*/, '')})`,
    );
  } finally {
    await client.close();
  }
}

/**
 * Fails at once if the Commons is down. A later outage is reported as a tool error, and the next call
 * tries again.
 */
export async function serveMcp(options: TargetOptions): Promise<void> {
  const { identity, instructions } = await withCommons(options, (client) => ({
    identity: client.getServerVersion() ?? { name: manifest.name, version: manifest.version },
    instructions: client.getInstructions(),
  }));
  serveStdio(() => {
    const mcp = new McpServer(identity, { instructions });
    mcp.server.registerCapabilities({ tools: {} });
    mcp.server.setRequestHandler('tools/list', () =>
      withCommons(options, async (client) => ({ tools: (await client.listTools()).tools })),
    );
    mcp.server.setRequestHandler('tools/call', async ({ params }, { mcpReq: { signal } }) => {
      const call = { name: params.name, arguments: params.arguments };
      try {
        const { content, isError } = await withCommons(options, (client) =>
          client.callTool(call, { signal }),
        );
        return { content, isError };
      } catch (error) {
        if (!(error instanceof StartError)) throw error;
        return { content: [{ type: 'text', text: error.message }], isError: true };
      }
    });
    return mcp;
  });
}
