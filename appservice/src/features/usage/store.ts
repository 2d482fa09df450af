import type { InstanceId } from '../../domain/ids.ts';
import { type Db, rows } from '../../store/database.ts';
import type { ReportUsage, Usage } from './schemas.ts';

/** The limit is the agent's and not a model's, so each report sets it on all the day's rows. */
export async function addUsage(db: Db, id: InstanceId, day: string, report: ReportUsage): Promise<void> {
  const { model, input_tokens, output_tokens, cost = null, tokens_per_day = null } = report;
  await rows(
    db,
    `WITH others AS (UPDATE token_usage SET tokens_per_day = ? WHERE day = ? AND instance_id = ? AND model <> ?)
     INSERT INTO token_usage AS u VALUES (?, ?, ?, ?, ?, ?, ?)
     ON CONFLICT (day, instance_id, model) DO UPDATE SET
       input_tokens = u.input_tokens + excluded.input_tokens,
       output_tokens = u.output_tokens + excluded.output_tokens,
       cost = coalesce(u.cost + excluded.cost, u.cost, excluded.cost),
       tokens_per_day = excluded.tokens_per_day`,
    [tokens_per_day, day, id, model, day, id, model, input_tokens, output_tokens, cost, tokens_per_day],
  );
}

/** One row for each agent and day from `since` on, newest first. */
export const usageSince = (db: Db, since: string, id: InstanceId | null = null): Promise<Usage[]> =>
  rows(
    db,
    `SELECT instance_id, to_char(day, 'YYYY-MM-DD') AS day,
       sum(input_tokens + output_tokens)::bigint AS tokens,
       sum(input_tokens)::bigint AS input_tokens, sum(output_tokens)::bigint AS output_tokens,
       sum(cost)::float8 AS cost, max(tokens_per_day) AS tokens_per_day,
       coalesce(sum(input_tokens + output_tokens) >= max(tokens_per_day), false) AS limit_reached,
       json_agg(json_build_object('model', model, 'input_tokens', input_tokens, 'output_tokens', output_tokens,
         'cost', cost) ORDER BY model) AS models
     FROM token_usage u WHERE day >= ? AND coalesce(instance_id = ?, true)
     GROUP BY u.day, instance_id ORDER BY u.day DESC, instance_id`,
    [since, id],
  );
