// Setting and removing the address to which an agent's inbox items are posted.
import { createHmac } from 'node:crypto';
import { actingFor } from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { newSalt } from '../../actions/tokens.ts';
import { CommonsError, removed } from '../../domain/errors.ts';
import { type InstanceId, SYSTEM } from '../../domain/ids.ts';
import { iso } from '../../domain/present.ts';
import { clearFailure, failuresFor } from '../../store/failures.ts';
import { isRemoved } from '../../store/instances.ts';
import { changes } from './deliveries.ts';
import type { OutgoingWebhook, OutgoingWebhookView, SetOutgoingWebhook } from './schemas.ts';
import * as store from './store.ts';

const hasNone = (id: InstanceId) => new CommonsError('not_found', `${id} has no webhook.`);

async function presenter({ db, by }: Call): Promise<(webhook: OutgoingWebhook) => OutgoingWebhookView> {
  const failing = new Map((await failuresFor(db, by)).map(({ instance_id, since }) => [instance_id, since]));
  return ({ instance_id, url, timeout_seconds, created_at }) => ({
    instance_id,
    url: by === SYSTEM ? url : null,
    timeout_seconds,
    created_at: created_at.toISOString(),
    failing_since: iso(failing.get(instance_id) ?? null),
  });
}

export async function getOutgoingWebhook(call: Call, given: string): Promise<OutgoingWebhookView> {
  const { instance_id } = await actingFor(call, given);
  const webhook = await store.findOutgoing(call.db, instance_id);
  if (!webhook) throw hasNone(instance_id);
  return (await presenter(call))(webhook);
}

export const listOutgoingWebhooks = async (call: Call) => ({
  webhooks: (await store.allOutgoing(call.db)).map(await presenter(call)),
});

/** A repeat of the request gives the same secret, though the stored answer has only the salt. */
const secretFrom = ({ bearer }: Call, salt: string): string =>
  `whsec_${createHmac('sha256', bearer).update(`webhook ${salt}`).digest('base64')}`;

export async function setOutgoingWebhook(call: Call, given: string, request: SetOutgoingWebhook) {
  const { instance_id } = await actingFor(call, given);
  const { salt } = await perform(call, async (tx) => {
    if (await isRemoved(tx.db, instance_id)) throw removed(instance_id);
    const salt = newSalt();
    await store.replaceOutgoing(tx.db, {
      instance_id,
      ...request,
      secret: secretFrom(call, salt),
      created_at: tx.now,
    });
    return { salt };
  });
  changes.emit('change');
  return { ...(await getOutgoingWebhook(call, instance_id)), secret: secretFrom(call, salt) };
}

export async function deleteOutgoingWebhook(call: Call, given: string) {
  const { instance_id } = await actingFor(call, given);
  const answer = await performed(call, async (tx) => {
    if (!(await store.deleteOutgoing(tx.db, instance_id))) throw hasNone(instance_id);
    // No delivery will succeed now, so nothing else would end it.
    await clearFailure(tx.db, instance_id);
  });
  changes.emit('change');
  return answer;
}
