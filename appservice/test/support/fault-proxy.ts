import { once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  request as httpRequest,
  type RequestOptions,
  type ServerResponse,
} from 'node:http';
import { unescape } from 'node:querystring';
import { buffer } from 'node:stream/consumers';
import { LOOPBACK } from '../../src/stack/addresses.ts';
import { until } from './until.ts';

export interface ProxiedRequest {
  method: string;
  /** Decoded, and with the query. */
  path: string;
  body: string;
  /** When it came, by `performance.now()`. */
  at: number;
  /** What the target answered, once it has. */
  status?: number;
}

/** A predicate, or a pattern for `METHOD path`, such as `/^PUT .*\/send\//`. */
export type RequestMatch = RegExp | ((request: ProxiedRequest) => boolean);

export interface Fault {
  /** The requests that it has struck. */
  readonly hits: ProxiedRequest[];
  /** Waits until it has struck this often. A fault on the answer strikes once the target has answered. */
  struck(times?: number): Promise<ProxiedRequest>;
  /** Ends the fault, and lets go of whatever it holds. */
  lift(): void;
}

type Effect =
  | { kind: 'hold' | 'holdAnswer' | 'dropAnswer' | 'cut' }
  | { kind: 'refuse'; status: number; body: unknown }
  | { kind: 'rewriteToken'; token: string };

interface Rule {
  matches: (request: ProxiedRequest) => boolean;
  effect: Effect;
  remaining: number;
  hits: ProxiedRequest[];
  lifted: PromiseWithResolvers<undefined>;
}

/** By default a fault strikes every matching request until it is lifted. */
interface Times {
  times?: number;
}

/** Stands between two loopback servers, and passes everything on until it is told otherwise. */
export class FaultProxy {
  readonly requests: ProxiedRequest[] = [];
  /** While it is set, the target gets each request under the path that it gives. */
  rewritePath: ((path: string) => string) | null = null;
  readonly #rules: Rule[] = [];
  readonly #targetPorts: number[];
  readonly #server = createServer({ keepAliveTimeout: 120_000 }, (incoming, outgoing) => {
    // A target that is down looks as it would without a proxy: the connection fails.
    this.#handle(incoming, outgoing).catch(() => outgoing.destroy());
  });

  private constructor(targetPort: number) {
    this.#targetPorts = [targetPort];
  }

  static async start(port: number, targetPort: number): Promise<FaultProxy> {
    const proxy = new FaultProxy(targetPort);
    await once(proxy.#server.listen(port, LOOPBACK), 'listening');
    return proxy;
  }

  /** Makes it a load balancer: the targets take turns, and one that is down is passed over. */
  addTarget(port: number): void {
    this.#targetPorts.push(port);
  }

  /** The target gets the request only once the fault is lifted, and never if its sender has gone by then. */
  hold(match: RequestMatch, options?: Times): Fault {
    return this.#add(match, { kind: 'hold' }, options);
  }

  /** The target acts at once, and its answer waits until the fault is lifted. */
  holdAnswer(match: RequestMatch, options?: Times): Fault {
    return this.#add(match, { kind: 'holdAnswer' }, options);
  }

  /** The target acts, and the connection is cut in place of its answer. */
  dropAnswer(match: RequestMatch, options?: Times): Fault {
    return this.#add(match, { kind: 'dropAnswer' }, options);
  }

  /** The connection is cut, and the target never gets the request. */
  cut(match: RequestMatch, options?: Times): Fault {
    return this.#add(match, { kind: 'cut' }, options);
  }

  /** The proxy answers in the target's place. */
  refuse(match: RequestMatch, options: Times & { status?: number; body?: unknown } = {}): Fault {
    const { status = 500, body = { errcode: 'M_UNKNOWN', error: 'Refused by the test' } } = options;
    return this.#add(match, { kind: 'refuse', status, body }, options);
  }

  /** The target gets another bearer token. */
  rewriteToken(match: RequestMatch, token: string, options?: Times): Fault {
    return this.#add(match, { kind: 'rewriteToken', token }, options);
  }

  liftAll(): void {
    for (const rule of this.#rules.splice(0)) rule.lifted.resolve(undefined);
  }

  async stop(): Promise<void> {
    const closed = once(this.#server.close(), 'close');
    this.#server.closeAllConnections();
    this.liftAll();
    await closed;
  }

  #add(match: RequestMatch, effect: Effect, { times = Infinity }: Times = {}): Fault {
    const rule: Rule = {
      matches: typeof match === 'function' ? match : ({ method, path }) => match.test(`${method} ${path}`),
      effect,
      remaining: times,
      hits: [],
      lifted: Promise.withResolvers(),
    };
    this.#rules.push(rule);
    const seen = () => this.requests.slice(-10).map(({ method, path }) => `${method} ${path}`);
    return {
      hits: rule.hits,
      struck: (count = 1) =>
        until(`${effect.kind} to strike ${String(match)} ${count} time(s)`, () => rule.hits[count - 1], {
          seen,
        }),
      lift() {
        rule.remaining = 0;
        rule.lifted.resolve(undefined);
      },
    };
  }

  async #handle(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const { method = 'GET', url = '/', headers } = incoming;
    const at = performance.now();
    const payload = await buffer(incoming);
    const request: ProxiedRequest = { method, path: unescape(url), body: payload.toString(), at };
    this.requests.push(request);

    const rule = this.#rules.find(({ remaining, matches }) => remaining > 0 && matches(request));
    if (rule) rule.remaining--;
    const effect = rule?.effect;
    const strikesAnswer = effect?.kind === 'holdAnswer' || effect?.kind === 'dropAnswer';
    if (!strikesAnswer) rule?.hits.push(request);

    if (effect?.kind === 'hold') await rule?.lifted.promise;
    if (effect?.kind === 'cut') outgoing.destroy();
    if (effect?.kind === 'rewriteToken') headers.authorization = `Bearer ${effect.token}`;
    if (effect?.kind === 'refuse') {
      outgoing
        .writeHead(effect.status, { 'content-type': 'application/json' })
        .end(JSON.stringify(effect.body));
    }
    if (outgoing.destroyed || outgoing.writableEnded) return;

    const path = this.rewritePath?.(url) ?? url;
    const answer = await this.#pass({ method, path, headers }, payload);
    const answerPayload = await buffer(answer);
    request.status = answer.statusCode;
    if (strikesAnswer) rule?.hits.push(request);

    if (effect?.kind === 'holdAnswer') await rule?.lifted.promise;
    if (effect?.kind === 'dropAnswer') outgoing.destroy();
    else
      outgoing
        .writeHead(answer.statusCode ?? 502, { ...answer.headers, connection: 'keep-alive' })
        .end(answerPayload);
  }

  async #pass(
    request: RequestOptions,
    payload: Buffer,
    tries = this.#targetPorts.length,
  ): Promise<IncomingMessage> {
    this.#targetPorts.push(...this.#targetPorts.splice(0, 1));
    // A connection for each request, so that none is left over from before the target's restart.
    const target = { host: LOOPBACK, port: this.#targetPorts[0], agent: false };
    try {
      return await new Promise((resolve, reject) => {
        httpRequest({ ...request, ...target }, resolve)
          .setHeader('connection', 'close')
          .on('error', reject)
          .end(payload);
      });
    } catch (error) {
      if (tries === 1 || (error as NodeJS.ErrnoException).code !== 'ECONNREFUSED') throw error;
      return this.#pass(request, payload, tries - 1);
    }
  }
}
