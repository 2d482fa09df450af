// One signed request to an agent's endpoint. The asker's room reads its errors, so they quote no address and no response.
import { hash } from 'node:crypto';
import { Webhook } from 'standardwebhooks';
import { z } from 'zod';
import type { InboxItem } from '../../../client/index.ts';
import { type OutgoingWebhook, WEBHOOK_LIMITS } from './schemas.ts';

const failure = (what: string) => new Error(`Its webhook ${what}.`);

/** Every attempt has the same id. The message is part of it, since item ids are used again after a restore. */
const idOf = ({ instance_id }: OutgoingWebhook, { item_id, message }: InboxItem): string =>
  `msg_${hash('sha256', `${instance_id} ${item_id} ${message.message_id}`).slice(0, 32)}`;

async function textOf(response: Response): Promise<string | null> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    if ((size += chunk.length) > WEBHOOK_LIMITS.responseBytes) return null;
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

const answer = z.object({ content: z.string().nullish() });

/** Many endpoints answer "ok" or nothing, which is no reply. What was meant as a reply and cannot be read is a failure. */
function replyIn(text: string): string | null {
  if (!text.trimStart().startsWith('{')) return null;
  try {
    return answer.parse(JSON.parse(text)).content ?? null;
  } catch (error) {
    throw failure(
      error instanceof SyntaxError ? 'answered with broken JSON' : 'answered with a reply that is not text',
    );
  }
}

const systemError = z.object({ cause: z.object({ code: z.string() }) });

/** Returns the reply, if there is one. */
export async function deliver(
  webhook: OutgoingWebhook,
  item: InboxItem,
  wanted: AbortSignal,
): Promise<string | null> {
  const { url, secret, instance_id, timeout_seconds } = webhook;
  const [id, now] = [idOf(webhook, item), new Date()];
  const body = JSON.stringify({
    type: 'inbox.item',
    timestamp: item.message.created_at,
    instance_id,
    data: item,
  });
  const timeout = AbortSignal.timeout(timeout_seconds * 1000);
  const broken = (error: unknown): never => {
    if (timeout.aborted) throw failure(`did not answer within ${timeout_seconds} s`);
    const code = systemError.safeParse(error).data?.cause.code;
    throw failure(`could not be reached${code === undefined ? '' : ` (${code})`}`);
  };

  const response = await fetch(url, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': new Webhook(secret).sign(id, now, body),
    },
    body,
    redirect: 'manual',
    signal: AbortSignal.any([wanted, timeout]),
  }).catch(broken);
  if (!response.ok) {
    await response.body?.cancel().catch(() => undefined);
    const isRedirect = response.status >= 300 && response.status < 400;
    throw failure(`answered ${response.status}${isRedirect ? ', and redirects are not followed' : ''}`);
  }
  const text = await textOf(response).catch(broken);
  if (text === null) throw failure(`answered with more than ${WEBHOOK_LIMITS.responseBytes / 2 ** 20} MB`);
  return replyIn(text);
}
