import { FinalError, hasCode, isPause, messageOf } from './errors.ts';
import type { Job, StepWork, Turn } from './job.ts';
import { isBlank, storable, wholeOf } from './text.ts';
import { rest, retryDelay } from './timing.ts';

const STEP = 'POST /api/tasks/{task_id}/steps/{step}';
const REASON_LENGTH = 1000;
/** The service makes a preview from this much of each end of a result that it has only as a file. */
const END_LENGTH = 4000;
/** An earlier result of up to this size is put before the handler whole. A larger one stays a preview and a file. */
const READ_BYTES = 1024 * 1024;

const noneOnConflict = (error: unknown) => {
  if (hasCode(error, 'conflict', 'not_found')) return null;
  throw error;
};

/** A file that cannot be read keeps its preview and its address. */
async function readLongResults({ http, item, persist: { signal } }: Turn): Promise<void> {
  for (const earlier of item.task?.steps ?? []) {
    const { file } = earlier;
    if (!file?.mime_type.startsWith('text/') || (file.size ?? Infinity) > READ_BYTES) continue;
    const whole = await http.readFile(file.message_id, { signal, patienceMs: 0 }).catch(() => null);
    if (whole) Object.assign(earlier, { result: String(whole), file: null });
  }
}

/** Claims a step. Returns null if it cannot be claimed. If it opens again, it comes as a new inbox item. */
export async function beginStep(turn: Turn, task_id: string, step: number): Promise<Job | null> {
  const { http, item, leaseSeconds: lease, retrySeconds, persist, metadata } = turn;
  const claim = (resumes?: string) =>
    http
      .request('POST /api/tasks/{task_id}/claim', { task_id, step, lease, resumes }, persist)
      .catch(noneOnConflict);

  await readLongResults(turn);
  const first = await claim();
  if (!first) return null;
  const mine = { task_id, step, claim_id: first.claim_id };

  // While this turn ends the step, a renewal must not take that for a loss, or claim the step again.
  let isEnding = false;
  const hasEnded = () => isEnding;
  async function end(request: () => Promise<unknown>): Promise<void> {
    isEnding = true;
    try {
      await request();
    } catch (error) {
      isEnding = false;
      throw error;
    }
  }

  async function renew(): Promise<boolean> {
    if (hasEnded()) return true;
    await http.request('POST /api/inbox/renew', { item_ids: [item.item_id], lease }, persist);
    if (
      (await http.request(`${STEP}/progress`, { ...mine, lease }, persist).catch(noneOnConflict)) ||
      hasEnded()
    )
      return true;
    // A claim that ran out during an outage is no reason to drop the work, unless another agent has the step.
    const again = await claim(mine.claim_id);
    if (again) mine.claim_id = again.claim_id;
    return again !== null;
  }

  const complete: StepWork['complete'] = (text, next_steps) =>
    end(async () => {
      const post = (result: string, file_message_id?: string) =>
        http.request(
          `${STEP}/complete`,
          { ...mine, result: storable(result), metadata, next_steps, file_message_id },
          persist,
        );
      await post(isBlank(text) ? 'Done.' : text).catch(async (error: unknown) => {
        if (!hasCode(error, 'too_large')) throw error;
        const file = { name: `step-${step}.md`, type: 'text/markdown', data: text };
        const { message_id } = await http.sendFile(item.channel_id, file, persist);
        await post(text.slice(0, END_LENGTH) + text.slice(END_LENGTH).slice(-END_LENGTH), message_id);
      });
    });

  return {
    step: {
      complete,
      ask: (question) =>
        end(() => http.request(`${STEP}/ask`, { ...mine, question: storable(question) }, persist)),
      sendBack: (earlier, reason) =>
        end(() =>
          http.request(`${STEP}/send-back`, { ...mine, step: earlier, reason: storable(reason) }, persist),
        ),
    },
    renew: () =>
      renew().catch((error: unknown) => {
        if (isPause(error)) return false;
        throw error;
      }),
    async isWithdrawn(wait) {
      const watched = { ...mine, wait };
      const { withdrawn } = await http.request(
        'GET /api/tasks/{task_id}/steps/{step}/claim',
        watched,
        persist,
      );
      if (withdrawn && hasEnded()) await rest(wait * 1000, persist.signal);
      return withdrawn && !hasEnded() && watched.claim_id === mine.claim_id;
    },
    async progress(content) {
      await http.request(`${STEP}/progress`, { ...mine, lease, content: storable(content) }, persist);
    },
    async finish(reply) {
      const text = await wholeOf(reply ?? '');
      if (!hasEnded()) await complete(text);
    },
    async fail(error) {
      const reason = storable(messageOf(error).trim().slice(0, REASON_LENGTH)) || 'It failed.';
      const retry_after = error instanceof FinalError ? undefined : retryDelay(retrySeconds, first.attempts);
      if (!hasEnded())
        await end(() =>
          http.request(`${STEP}/fail`, { ...mine, reason, is_error: true, retry_after }, persist),
        );
      return true;
    },
    cleanUp: async (signal, wasCutShort) =>
      wasCutShort && http.request(`${STEP}/release`, mine, { signal, patienceMs: Infinity }),
  };
}
