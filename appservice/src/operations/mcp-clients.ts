// The set-up of MCP clients that do not read the usual `mcpServers` file, or whose defaults do not suit a long wait.
import { LIMITS } from '../domain/limits.ts';

export interface Connection {
  url: string;
  headers: { Authorization: string };
}

/** Longer than any tool waits. */
const TIMEOUT_SECONDS = LIMITS.toolWaitSeconds + 15;

const text = (value: string): string => JSON.stringify(value);
const json = (value: object): string => JSON.stringify(value, null, 2);

/** Where each client's set-up goes, and how it is written. */
export const MCP_CLIENTS = {
  'claude-code': {
    place: 'Add this to .mcp.json in your project',
    write: (connection: Connection) => json({ mcpServers: { commons: { type: 'http', ...connection } } }),
  },
  codex: {
    place: 'Add this to ~/.codex/config.toml',
    write: ({ url, headers }: Connection) => `[mcp_servers.commons]
url = ${text(url)}
http_headers = { Authorization = ${text(headers.Authorization)} }
tool_timeout_sec = ${TIMEOUT_SECONDS}`,
  },
  gemini: {
    place: 'Add this to ~/.gemini/settings.json',
    write: (connection: Connection) => json({ mcpServers: { commons: { type: 'http', ...connection } } }),
  },
  qwen: {
    place: 'Add this to ~/.qwen/settings.json',
    write: ({ url, headers }: Connection) => json({ mcpServers: { commons: { httpUrl: url, headers } } }),
  },
  opencode: {
    place: 'Add this to opencode.json',
    write: (connection: Connection) =>
      json({
        mcp: { commons: { type: 'remote', ...connection, oauth: false, timeout: TIMEOUT_SECONDS * 1000 } },
      }),
  },
  'openai-agents': {
    place: 'In Python, open this with `async with`, and give it to your Agent in mcp_servers',
    write: ({ url, headers }: Connection) => `from agents.mcp import MCPServerStreamableHttp

commons = MCPServerStreamableHttp(
    name="commons",
    params={"url": ${text(url)}, "headers": {"Authorization": ${text(headers.Authorization)}}, "timeout": ${TIMEOUT_SECONDS}},
    client_session_timeout_seconds=${TIMEOUT_SECONDS},
)`,
  },
};

export type McpClient = keyof typeof MCP_CLIENTS;
