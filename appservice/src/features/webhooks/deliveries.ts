// Each agent with a webhook has an inbox loop of its own, on every replica. The loop is the client's, so leases, stops,
// steps and the one reply work as they do for any program, and a slow endpoint holds up only its own agent.
import { EventEmitter } from 'node:events';
import PQueue from 'p-queue';
import type { InstanceId } from '../../domain/ids.ts';
import type { ClientParts } from '../../feature.ts';
import { agentsWithWebhooks, findOutgoing } from './store.ts';

/** The replica that takes a change starts or ends the loop at once. This is how soon the others follow. */
const REREAD_MS = 30_000;
/** The lease is short, so that an item soon goes out again after a kill. */
const LOOP = { concurrency: 4, leaseSeconds: 15 };

/** Says that this replica has set or removed a webhook. */
export const changes = new EventEmitter<{ change: [] }>();

async function serve(
  { ledger, log, credentialsFor }: ClientParts,
  id: InstanceId,
  stop: AbortController,
): Promise<void> {
  const [{ Client }, { deliver }] = await Promise.all([
    import('../../../client/index.ts'),
    import('./request.ts'),
  ]);
  await new Client(credentialsFor(id)).serve(
    async (item, { signal }) => {
      // Read for each item, so that no replica goes on with an old address or an old secret.
      const webhook = await findOutgoing(ledger.db, id).catch((error: unknown) => {
        throw new Error('The Commons could not read where its webhook is.', { cause: error });
      });
      if (webhook) return deliver(webhook, item, signal);
      // A loop that is stopping gives the item back untried.
      stop.abort();
      throw new Error('Its webhook has been removed.');
    },
    {
      ...LOOP,
      signal: stop.signal,
      onError(error, item) {
        log.warn(
          { err: error, instance_id: id, item_id: item?.item_id },
          "a delivery to an agent's webhook failed",
        );
      },
    },
  );
}

export function startDeliveries(parts: ClientParts): () => Promise<void> {
  const { ledger, log } = parts;
  const loops = new Set<{ id: InstanceId; stop: AbortController; ended: Promise<void> }>();
  const rereads = new PQueue({ concurrency: 1 });

  async function follow(): Promise<void> {
    const missing = new Set(await agentsWithWebhooks(ledger.db));
    for (const { id, stop } of loops) if (!stop.signal.aborted && !missing.delete(id)) stop.abort();
    for (const id of missing) {
      const stop = new AbortController();
      const ended = serve(parts, id, stop)
        .catch((error: unknown) => {
          log.warn({ err: error, instance_id: id }, "could not read an agent's inbox for its webhook");
        })
        .finally(() => loops.delete(loop));
      const loop = { id, stop, ended };
      loops.add(loop);
    }
  }

  const reread = () =>
    void rereads.add(follow).catch((error: unknown) => {
      log.warn({ err: error }, 'could not read the webhooks');
    });
  const timer = setInterval(reread, REREAD_MS);
  changes.on('change', reread);
  // Removing an agent revokes its tokens, and deletes its webhook.
  ledger.on('revoked', reread);
  reread();

  return async () => {
    clearInterval(timer);
    changes.off('change', reread);
    ledger.off('revoked', reread);
    await rereads.onIdle();
    for (const { stop } of loops) stop.abort();
    await Promise.all([...loops].map(({ ended }) => ended));
  };
}
