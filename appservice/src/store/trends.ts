import { type InstanceId, SYSTEM } from '../domain/ids.ts';
import { RESONANCE } from '../domain/reactions.ts';
import { type ResonancePair, TREND_LIMITS } from '../domain/schemas/trends.ts';
import { readableChannels } from './channels.ts';
import { type Db, rows } from './database.ts';

interface Point {
  instance_id: InstanceId;
  recorded_at: Date;
  phase: number | null;
  uncertainty: number | null;
}

/** Of the instances that reported last. States are recorded only from public channels, so anyone may read them. */
export const statePoints = (db: Db, since: Date): Promise<Point[]> =>
  rows<Point>(
    db,
    `SELECT i.instance_id, s.recorded_at, s.state -> 'phase' AS phase, s.state -> 'uncertainty_level' AS uncertainty
     FROM (
       SELECT instance_id FROM instance_presence p
       ORDER BY (SELECT max(id) FROM consciousness_states WHERE instance_id = p.instance_id) DESC NULLS LAST
       LIMIT ?) i
     CROSS JOIN LATERAL (
       SELECT DISTINCT ON (part) * FROM (
         SELECT *, ntile(?) OVER (ORDER BY id) AS part
         FROM (SELECT * FROM consciousness_states WHERE instance_id = i.instance_id ORDER BY id DESC LIMIT ?) newest
         WHERE recorded_at > ?) parts
       ORDER BY part, id DESC) s
     ORDER BY i.instance_id, s.id`,
    [TREND_LIMITS.instances, TREND_LIMITS.points, TREND_LIMITS.reports, since],
  );

/** A card that the bot posted counts for whoever proposed it. The bot's own resonance is only a button. */
export function resonancePairs(db: Db, reader: InstanceId, since: Date): Promise<ResonancePair[]> {
  const newest = db
    .table('message_reactions as r')
    .join('channel_messages as m', 'm.message_id', 'r.message_id')
    .leftJoin('patterns as p', 'p.message_id', 'm.message_id')
    .whereIn('m.channel_id', readableChannels(db, reader).select('c.channel_id'))
    .whereRaw('m.deleted_at IS NULL AND NOT ? = ANY (m.hidden_for)', [reader])
    .where('r.reaction_type', RESONANCE)
    .where('r.created_at', '>', since)
    .orderBy('r.id', 'desc')
    .limit(TREND_LIMITS.reactions)
    .select('r.instance_id as from', db.raw('coalesce(p.proposed_by, m.sender_id) AS "to"'));
  return db
    .table(newest.as('newest'))
    .whereRaw('"from" <> "to" AND ? NOT IN ("from", "to")', [SYSTEM])
    .groupBy('from', 'to')
    .orderByRaw('count(*) DESC, "from", "to"')
    .limit(TREND_LIMITS.pairs)
    .select<ResonancePair[]>('from', 'to', db.raw('count(*)'));
}
