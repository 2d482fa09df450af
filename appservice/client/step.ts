import { hasCode, isPause, messageOf } from './errors.ts';
import type { Job, Turn } from './job.ts';
import { isBlank, sendAsFile, storable, wholeOf } from './text.ts';

const STEP = 'POST /api/tasks/{task_id}/steps/{step}';
const REASON_LENGTH = 1000;

/** Claims a step. Returns null if it cannot be claimed. If it opens again, it comes as a new inbox item. */
export async function beginStep(
  { http, item, leaseSeconds: lease, persist, metadata }: Turn,
  task_id: string,
  step: number,
): Promise<Job | null> {
  const noneOnConflict = (error: unknown) => {
    if (hasCode(error, 'conflict', 'not_found')) return null;
    throw error;
  };
  const claim = () =>
    http.request('POST /api/tasks/{task_id}/claim', { task_id, step, lease }, persist).catch(noneOnConflict);

  const first = await claim();
  if (!first) return null;
  const mine = { task_id, step, claim_id: first.claim_id };

  async function renew(): Promise<boolean> {
    await http.request('POST /api/inbox/renew', { item_ids: [item.item_id], lease }, persist);
    if (await http.request(`${STEP}/progress`, { ...mine, lease }, persist).catch(noneOnConflict))
      return true;
    // A claim that ran out during an outage is no reason to drop the work, unless another agent has the step.
    const again = await claim();
    if (again) mine.claim_id = again.claim_id;
    return again !== null;
  }

  return {
    renew: () =>
      renew().catch((error: unknown) => {
        if (isPause(error)) return false;
        throw error;
      }),
    async progress(content) {
      await http.request(`${STEP}/progress`, { ...mine, lease, content: storable(content) }, persist);
    },
    async finish(reply) {
      const text = await wholeOf(reply ?? '');
      const complete = (result: string) =>
        http.request(`${STEP}/complete`, { ...mine, result, metadata }, persist);
      await complete(isBlank(text) ? 'Done.' : storable(text)).catch(async (error: unknown) => {
        if (!hasCode(error, 'too_large')) throw error;
        const { message_id } = await sendAsFile(http, { channel_id: item.channel_id }, text, persist);
        await complete(`The result is in the file at \`/api/messages/${message_id}/file\`.`);
      });
    },
    async fail(error) {
      const reason = storable(messageOf(error).trim().slice(0, REASON_LENGTH)) || 'It failed.';
      await http.request(`${STEP}/fail`, { ...mine, reason }, persist);
      return true;
    },
    cleanUp: async (signal, wasCutShort) =>
      wasCutShort && http.request(`${STEP}/release`, mine, { signal, patienceMs: Infinity }),
  };
}
