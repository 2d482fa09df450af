// Streamable HTTP for one request. The SDK does the protocol, and this forgives what it is strict about.
import {
  createMcpHandler,
  isLegacyRequest,
  type McpServer,
  WebStandardStreamableHTTPServerTransport,
} from '@modelcontextprotocol/server';
import { z } from 'zod';

const record = z.record(z.string(), z.unknown());
const withoutNull = (key: string, fields: Record<string, unknown>) =>
  Object.fromEntries(Object.entries(fields).filter((entry) => entry[0] !== key || entry[1] !== null));

/** Some clients write null for the parameters or the arguments that they leave out. */
function tidied(message: unknown): unknown {
  if (Array.isArray(message)) return message.map(tidied);
  const fields = record.safeParse(message).data;
  if (!fields) return message;
  const params = record.safeParse(fields.params).data;
  return params ? { ...fields, params: withoutNull('arguments', params) } : withoutNull('params', fields);
}

/** The SDK's own handler answers the versions before 2026 only with an event stream. */
async function answerAsJson(server: McpServer, request: Request, parsedBody: unknown): Promise<Response> {
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  const response = await transport.handleRequest(request, { parsedBody }).finally(() => server.close());
  // The SDK does not put a batch's only answer in a list.
  return Array.isArray(parsedBody) && response.status === 200
    ? Response.json([await response.json()].flat())
    : response;
}

export async function answer(makeServer: () => McpServer, given: Request, body: unknown): Promise<Response> {
  const parsedBody = tidied(body);
  const takesStream = given.headers.get('accept')?.includes('text/event-stream');
  const headers = new Headers(given.headers);
  headers.set('accept', 'application/json, text/event-stream');
  // `curl -d` labels JSON as a form.
  headers.set('content-type', 'application/json');
  const request = new Request(given, { headers });
  return request.method === 'POST' && !takesStream && (await isLegacyRequest(request, parsedBody))
    ? answerAsJson(makeServer(), request, parsedBody)
    : createMcpHandler(makeServer).fetch(request, { parsedBody });
}
