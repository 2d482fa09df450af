// Proposals, the votes on them, and the library of those that were promoted.
import type { FeedEntry } from '../../domain/feed.ts';
import type { FeedFrameBody } from '../../domain/schemas/frames.ts';
import type { Feature } from '../../feature.ts';
import { everySweep, forEachDue } from '../../ledger/batches.ts';
import type { Tx } from '../../ledger/tx.ts';
import type { Db } from '../../store/database.ts';
import {
  deleteProposal,
  keep,
  patterns as patternsCommand,
  pendingLines,
  propose,
  retire,
  revise,
  withdraw,
} from './commands.ts';
import { decodePatternEvent } from './decode.ts';
import { events } from './events.ts';
import { hooks } from './hooks.ts';
import { mirrorPattern } from './mirror.ts';
import { tables } from './personal-data.ts';
import { lapse, proposePattern } from './proposals.ts';
import { decorate, notePublished, operations, redactionContent } from './relay.ts';
import { replayPatterns } from './replay.ts';
import { resonanceRoutes, routes } from './routes.ts';
import { patternFrame } from './schemas.ts';
import { sealing } from './sealing.ts';
import { getPatterns, proposalsInArchives } from './store.ts';
import { tools } from './tools.ts';
import { verifyPatterns } from './verify.ts';
import { presentPatterns } from './views.ts';

async function render(
  db: Db,
  entries: readonly FeedEntry[],
  trustOf: Tx['trustOf'],
): Promise<Map<number, FeedFrameBody | null>> {
  const own = entries.flatMap(({ seq, channel_id, news }) =>
    news.type === 'pattern' ? [{ seq, channel_id, ...news }] : [],
  );
  const found = await getPatterns(db, [...new Set(own.map((one) => one.pattern_id))]);
  const views = new Map((await presentPatterns(db, trustOf, found)).map((view) => [view.pattern_id, view]));
  return new Map(
    own.map(({ seq, pattern_id, ...frame }) => {
      const pattern = views.get(pattern_id);
      return [seq, pattern ? { ...frame, pattern } : null];
    }),
  );
}

export const patterns = {
  routes: { Patterns: routes, Trends: resonanceRoutes },
  tools,
  commands: { propose, revise, withdraw, delete: deleteProposal, patterns: patternsCommand, keep, retire },
  pending: { title: 'Open proposals', lines: pendingLines },
  hooks,
  jobs: [
    {
      // For a room that became read-only by itself, as after an upgrade, or whose link has ended.
      name: 'close the proposals of archived channels',
      seconds: everySweep,
      run: ({ ledger }) => forEachDue(ledger, proposalsInArchives, lapse),
    },
  ],
  tables,
  sealings: { patterns: sealing },
  frames: [patternFrame],
  render,
  messageFields: { pattern_id: 'SELECT pattern_id FROM patterns WHERE message_id = m.message_id' },
  events,
  messageAliases: ['proposal', 'tally_notice'],
  decode: decodePatternEvent,
  decorate,
  redactionContent,
  facts: {
    pattern_proposed: { apply: proposePattern },
    pattern_published: { apply: mirrorPattern, echoed: notePublished },
  },
  operations,
  replay: replayPatterns,
  verify: verifyPatterns,
} satisfies Feature<'patterns'>;
