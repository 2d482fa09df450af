// What a provider's error means, in words for the person who asked.
import { z } from 'zod';
import { messageOf } from '../../client/errors.ts';
import type { ModelSettings } from '../config/hosted.ts';
import { keyOf, redact, withQuotation } from './secrets.ts';

/**
 * - `passing`: the same request may work soon.
 * - `silent`: it may work later, but has taken its time already.
 * - `overflow`, `tools`, `images`: it may work with less in it.
 * - `refused`: the provider found some other fault with it.
 * - `setup`: nothing works until the operator acts.
 */
export type FailureKind = 'passing' | 'silent' | 'overflow' | 'tools' | 'images' | 'refused' | 'setup';

export class ModelFailure extends Error {
  readonly kind: FailureKind;
  readonly retryAfterMs: number | undefined;

  constructor(kind: FailureKind, message: string, retryAfterMs?: number) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
  }
}

export const titleOf = ({ provider, name }: ModelSettings): string =>
  provider === 'local' ? 'The local model' : `The model ${String(name)}`;

/** What the SDK's errors of a call and of a stream have in common. */
const providerError = z
  .object({
    statusCode: z.number(),
    isRetryable: z.boolean(),
    url: z.string(),
    responseBody: z.string(),
    responseHeaders: z.record(z.string(), z.string()),
  })
  .partial()
  .catch({});

// Providers share no codes for these, and most answer 400 to all of them.
const BAD_KEY = /api[ _-]?key.{0,20}(not valid|invalid|expired)|(invalid|incorrect).{0,10}api[ _-]?key/i;
const NO_CREDIT = /insufficient_quota|credit balance|insufficient (credit|balance|funds)/i;
const NO_SUCH_MODEL =
  /model_not_found|(unknown|invalid|no such) model|not a valid model|model.{0,100}(not found|does not exist)/i;
const OVERFLOW =
  /context.(length|window|size)|maximum context|(prompt|input) is too long|too many (input )?tokens|token count.{0,40}exceeds|request.too.large|reduce the length/i;
const NO_TOOLS =
  /not support (tool|function)|tools? (use |calling |param )?(is |are )?(not supported|requires)|tool choice requires|support tool use/i;
const NO_IMAGES = /\b(images?|image_url|vision|multi-?modal)\b/i;

export function explain(error: unknown, model: ModelSettings, env: NodeJS.ProcessEnv): ModelFailure {
  if (error instanceof ModelFailure) return error;
  const {
    statusCode: status,
    isRetryable,
    url = '',
    responseBody = '',
    responseHeaders,
  } = providerError.parse(error);
  const words = redact(messageOf(error), [keyOf(model, env)]).slice(0, 300);
  const says = (pattern: RegExp) => pattern.test(`${words} ${responseBody.slice(0, 4_000)}`);
  const title = titleOf(model);
  const quoting = (kind: FailureKind, sentence: string) =>
    new ModelFailure(kind, withQuotation(`${title} ${sentence}`, words));

  // The provider's own words are left out here, since they often quote a part of the key.
  if (status === 401 || says(BAD_KEY))
    return new ModelFailure('setup', `${title} cannot be used: its provider does not accept the key.`);
  if (status === 402 || says(NO_CREDIT))
    return new ModelFailure('setup', `${title} cannot be used: the account has no credit left.`);
  if (status === 403) return quoting('setup', 'cannot be used: its provider refuses access with this key.');
  if (status === 413 || (says(OVERFLOW) && (status !== 429 || says(/request.too.large/i))))
    return new ModelFailure('overflow', `${title} cannot take a message this long.`);
  if (status === 429) {
    const wait = Number(responseHeaders?.['retry-after']) * 1000 || undefined;
    return new ModelFailure('passing', `${title} is getting too many requests just now.`, wait);
  }
  if (says(NO_TOOLS)) return quoting('tools', 'cannot use tools.');
  if (says(NO_SUCH_MODEL) || (status === 404 && !says(/support image/i)))
    return new ModelFailure('setup', `${title} was not found at its provider. Check its name and address.`);
  if (status !== undefined && says(NO_IMAGES)) return quoting('images', 'cannot see this image.');
  if (status === undefined && url !== '')
    return new ModelFailure(
      'passing',
      `${title} cannot be reached at ${URL.parse(url)?.host ?? 'its address'}.`,
    );
  if (status !== undefined && status >= 300 && !isRetryable)
    return quoting('refused', 'refused the request.');
  return quoting(
    'passing',
    (status ?? 0) >= 500 ? 'is overloaded or out of order.' : 'broke off its answer.',
  );
}
