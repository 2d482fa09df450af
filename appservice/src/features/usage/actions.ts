import { type Call, performed } from '../../actions/call.ts';
import { CommonsError } from '../../domain/errors.ts';
import type { Db } from '../../store/database.ts';
import { type ListUsage, MODELS_PER_DAY, type ReportUsage, type Usage } from './schemas.ts';
import { addUsage, usageSince } from './store.ts';

const DAY_MS = 86_400_000;

/** A day in UTC, by default today. */
const dayOf = (daysAgo = 0): string => new Date(Date.now() - daysAgo * DAY_MS).toISOString().slice(0, 10);

export const usageToday = (db: Db): Promise<Usage[]> => usageSince(db, dayOf());

export async function getUsage({ db, by }: Pick<Call, 'db' | 'by'>): Promise<Usage> {
  const day = dayOf();
  const found = (await usageSince(db, day, by)).at(-1);
  const none = { tokens: 0, input_tokens: 0, output_tokens: 0, cost: null, tokens_per_day: null };
  return found ?? { instance_id: by, day, ...none, limit_reached: false, models: [] };
}

/** One comes with every answer, so it stays out of the audit log. */
export async function reportUsage(call: Call, report: ReportUsage): Promise<Usage> {
  await performed({ ...call, audited: false }, async ({ db }) => {
    const { day, models } = await getUsage({ db, by: call.by });
    if (models.length >= MODELS_PER_DAY && !models.some(({ model }) => model === report.model))
      throw new CommonsError(
        'invalid_request',
        `model: you have named ${MODELS_PER_DAY} today, which is the limit.`,
      );
    await addUsage(db, call.by, day, report);
  });
  return getUsage(call);
}

export const listUsage = async ({ db, names }: Call, { days, instance_id }: ListUsage) => ({
  usage: await usageSince(
    db,
    dayOf(days - 1),
    instance_id === undefined ? null : names.canonical(instance_id),
  ),
});
