// The connection to a remote A2A agent, and what its errors mean.
import type { AgentCard } from '@a2a-js/sdk';
import {
  type Client,
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { A2AError } from '@a2a-js/sdk/errors';
import { messageOf } from '../../../client/errors.ts';
import { FinalError } from '../../../client/index.ts';
import type { RemoteSettings } from '../../config/hosted.ts';
import { valueOf, withQuotation } from '../secrets.ts';

const CARD_PATH = '.well-known/agent-card.json';
const CARD_MS = 15_000;
const legacyCompat = { enabled: true };

/** The remote agent is away or busy, so the same request may work later. */
export class Unreachable extends Error {}

function cardUrlOf(address: string): string {
  const url = new URL(address);
  if (!url.pathname.endsWith('.json')) url.pathname = url.pathname.replace(/\/?$/, `/${CARD_PATH}`);
  return url.href;
}

/** The key is a bearer token, unless the card asks for it in a header of its own. */
function keyHeader(key: string, card: AgentCard | undefined): [string, string] {
  const schemes = Object.values(card?.securitySchemes ?? {}).map(({ scheme }) => scheme);
  const [name] = schemes.flatMap((one) =>
    one?.$case === 'apiKeySecurityScheme' && one.value.location === 'header' ? one.value.name : [],
  );
  const takesBearer = schemes.some((one) => one?.$case === 'httpAuthSecurityScheme');
  return name && !takesBearer ? [name, key] : ['authorization', `Bearer ${key}`];
}

function fetchWith(key: string | null, card?: AgentCard, signal?: AbortSignal): typeof fetch {
  return async (input, init) => {
    const request = new Request(input, { signal, ...init, redirect: 'manual' });
    if (key !== null) request.headers.set(...keyHeader(key, card));
    const at = `The remote agent at ${new URL(request.url).host}`;
    const response = await fetch(request).catch(() => {
      throw new Unreachable(`${at} cannot be reached.`);
    });
    const refusal = refusalIn(response.status, at, key !== null);
    if (!refusal) return response;
    await response.body?.cancel();
    throw refusal;
  };
}

function refusalIn(status: number, at: string, hasKey: boolean): Error | undefined {
  if (status === 401 || status === 403)
    return new FinalError(
      hasKey ? `${at} refuses access with its key.` : `${at} asks for a key, and has been given none.`,
    );
  if (status >= 300 && status < 400) return new FinalError(`${at} has moved to another address.`);
  if (status === 429) return new Unreachable(`${at} is getting too many requests just now.`);
  return status > 501 ? new Unreachable(`${at} is overloaded or out of order.`) : undefined;
}

/**
 * Reads the card, and returns a client. Calls go to the host that the config names, whichever host the card names,
 * so that a card cannot send the key or a conversation elsewhere.
 */
export async function connect(
  { url, endpoint, token_env }: RemoteSettings,
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
): Promise<{ client: Client; card: AgentCard }> {
  const key = token_env === null ? null : valueOf(token_env, env).trim();
  const patience = AbortSignal.any([AbortSignal.timeout(CARD_MS), ...(signal ? [signal] : [])]);
  const { host, origin } = new URL(url);
  try {
    const resolver = new DefaultAgentCardResolver({
      fetchImpl: fetchWith(key, undefined, patience),
      legacyCompat,
    });
    const read = await resolver.resolve(cardUrlOf(url), '');
    const supportedInterfaces = read.supportedInterfaces
      .filter((one) => one.protocolBinding.toUpperCase() !== 'GRPC')
      .map((one) => {
        const { pathname, search } = new URL(one.url, origin);
        return { ...one, url: endpoint ?? origin + pathname + search };
      });
    const card = { ...read, supportedInterfaces };
    const options = { fetchImpl: fetchWith(key, card), legacyCompat };
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- the SDK declares its options as classes, and exports neither
    const transports = [new JsonRpcTransportFactory(options), new RestTransportFactory(options)];
    // The card is in the SDK's form already, and reading it as JSON a second time would lose fields.
    const cardResolver = { resolve: () => Promise.resolve(card) };
    return { card, client: await new ClientFactory({ transports, cardResolver }).createFromUrl(url) };
  } catch (error) {
    if (error instanceof Unreachable || error instanceof FinalError) throw error;
    // The whole room is told this, and the rest of the address may hold a secret.
    const why = messageOf(error).replaceAll(cardUrlOf(url), host).slice(0, 200);
    throw new Error(withQuotation(`There is no A2A card that can be used at ${host}.`, why), {
      cause: error,
    });
  }
}

/** An error of a call, in words for the person who asked. */
export function explain(error: unknown): Error {
  if (error instanceof Unreachable || error instanceof FinalError) return error;
  const refusal = [error, (error as Error).cause].find((one) => one instanceof A2AError);
  return refusal
    ? new FinalError(withQuotation('The remote agent refused the request.', refusal.message.slice(0, 300)))
    : new Unreachable('The remote agent broke off, or gave an answer that is not A2A.');
}
