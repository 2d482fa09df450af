// POST /hooks/{secret}, which takes and answers what Slack's incoming webhooks do.
import express, { type Request, type Response, type Router } from 'express';
import type { ApiParts } from '../../api/calls.ts';
import { readText } from '../../api/http.ts';
import { problemOf } from '../../api/problems.ts';
import { RateLimit, TokenCheckQueue } from '../../api/rate-limits.ts';
import { CommonsError, ERROR_STATUS, type ErrorCode } from '../../domain/errors.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { id } from '../../domain/schemas/requests.ts';
import { hashOf } from './incoming.ts';
import { noSuchWebhook, postByWebhook } from './posting.ts';
import { WEBHOOK_LIMITS } from './schemas.ts';
import { SlackError } from './slack/error.ts';
import { markdownOf } from './slack/payload.ts';
import { findWebhooks, type NamedWebhook } from './store.ts';

/** Slack's words for those of our errors that it has too. */
const SLACK_WORDS: Partial<Record<ErrorCode, string>> = {
  invalid_request: 'invalid_payload',
  not_found: 'no_service',
  forbidden: 'action_prohibited',
};

/** Senders show the body in their logs, so Slack's word is followed by the cause. */
function refuse(error: unknown, response: Response, { log }: ApiParts): void {
  const { code, message, retry_after } = problemOf(error, log);
  const { word, status } =
    error instanceof SlackError ? error : { word: SLACK_WORDS[code] ?? code, status: ERROR_STATUS[code] };
  if (retry_after !== undefined) response.set('retry-after', String(retry_after));
  response.status(status).type('text').send(`${word}: ${message}`);
}

export function webhookEndpoint(parts: ApiParts): Router {
  const { context } = parts;
  const { perSecond, burst } = WEBHOOK_LIMITS;
  const rateLimit = new RateLimit({ requests_per_second: perSecond, request_burst: burst });

  async function find(secret_hash: string): Promise<NamedWebhook> {
    const [webhook] = await findWebhooks(context.db, { secret_hash });
    if (!webhook) throw noSuchWebhook();
    return webhook;
  }
  const unknown = new TokenCheckQueue(find);

  function spend(secretHash: string): void {
    try {
      rateLimit.spend(secretHash);
    } catch {
      const limit = `${burst} messages at once and then ${perSecond} a second`;
      throw new CommonsError('rate_limited', `This webhook is over its limit of ${limit}.`, 1 / perSecond);
    }
  }

  /** As with tokens, a request past the limit costs no query, and unknown secrets wait their turn. */
  async function admit(secretHash: string): Promise<NamedWebhook> {
    if (rateLimit.knows(secretHash)) {
      spend(secretHash);
      return find(secretHash);
    }
    const webhook = await unknown.ownerOf(secretHash);
    spend(secretHash);
    return webhook;
  }

  async function serve(request: Request<{ secret: string }>, response: Response): Promise<void> {
    if (request.method !== 'POST') {
      response.set('allow', 'POST');
      throw new CommonsError('method_not_allowed', 'A webhook takes POST.');
    }
    const webhook = await admit(hashOf(request.params.secret));
    await readText(request, response);
    const body = typeof request.body === 'string' ? request.body : '';
    const key = parse(id.optional(), request.get('idempotency-key'), 'Idempotency-Key');
    const retry = key === undefined ? null : { key, requestHash: hashOf(body) };
    const call = { ...context, by: webhook.webhook_id, bearer: '', subject: {}, audited: true, retry };
    await postByWebhook({ ...call, action: 'postByWebhook' }, webhook, markdownOf(body));
    // Slack labels this as HTML, and older versions of Grafana take anything else for JSON.
    response.type('html').send('ok');
  }

  return express.Router().all('/hooks/:secret', (request, response) =>
    serve(request, response).catch((error: unknown) => {
      // A client that is still sending reads no answer until it has finished.
      request.unpipe().resume();
      refuse(error, response, parts);
    }),
  );
}
