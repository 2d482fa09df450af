// Choosing the patterns that go with an inbox item.
import type { Call } from '../../actions/call.ts';
import { lines, quote } from '../../api/mcp/text.ts';
import { BLACKBOARD, type ChannelId } from '../../domain/ids.ts';
import type { InboxItem } from '../../domain/model.ts';
import type { InboxItemView } from '../../domain/schemas/work.ts';
import { clip } from '../../domain/storable.ts';
import { getInstance } from '../../store/instances.ts';
import { patternsOf } from '../patterns/finding.ts';
import {
  bestFirst,
  patternIndexOf,
  relatedFrom,
  type Relevance,
  scoreOf,
  subjectOf,
} from '../patterns/relevance.ts';
import { candidatesFor } from '../patterns/store.ts';

import { RECALL_LIMITS, type RecalledPattern } from './schemas.ts';

/** The model's time grows with the text. What a long message asks is usually at its start or its end. */
const [HEAD, TAIL] = [350, 200];
/** Beside a clear match, one that is this much weaker would only distract. */
const SHARE_OF_BEST = 0.6;

/** What the agent is asked to do. The news of a decision, or that a task has ended, asks nothing. */
function requestIn({ kind, message, task, step }: Partial<InboxItemView>): string {
  if (task) {
    const mine = task.steps.find((one) => one.step === step);
    if (!mine) return '';
    // The titles of the other kinds, such as "Check the result", say nothing of the subject.
    return mine.kind === 'work' ? `${mine.title}\n${task.description}` : task.description;
  }
  return kind === 'decision' ? '' : (message?.content ?? '');
}

/** Whom a message addresses says nothing of its subject. Element writes a mention as the name and a colon. */
function withoutAddress(whole: string, agentName: string): string {
  const text = whole.length > HEAD + TAIL ? `${whole.slice(0, HEAD)}\n${whole.slice(-TAIL)}` : whole;
  const unnamed = text.replace(`@${agentName}`, '').replace(`${agentName}:`, '');
  return unnamed.replace(/(?<!\S)@\S+/g, '').trim();
}

/** The words of a request such as "can you look into this?", which has no subject of its own. */
const POINTING =
  /\b(?:this|that|it|above|why|please|pls|help|(?:take a )?look|check|fix|investigate|ideas?|thoughts?|think|advice)\b/gi;

function pointsBack(text: string): boolean {
  const rest = text.replace(POINTING, '');
  return subjectOf(rest).length === 0 && (rest !== text || !/\p{L}/u.test(text));
}

/** A request that only points back is about the message that it answers, or else about its sender's last one. */
function questionIn(item: Partial<InboxItemView>, agentName: string): string {
  const { kind, task, message, thread = [] } = item;
  const own = withoutAddress(requestIn(item), agentName);
  if (task || kind === 'decision' || !pointsBack(own)) return own;
  const meant =
    thread.find((one) => one.message_id === message?.parent_message_id) ??
    thread.findLast((one) => one.sender_id === message?.sender_id);
  return withoutAddress(meant?.content ?? '', agentName);
}

/** Words alone are weak evidence, so it takes more of them when the model has found the two unrelated. */
function bearsOn({ meaning, words, shared, isNamed, trouble }: Relevance, librarySize: number): boolean {
  if (isNamed || (shared > 1 && words >= 0.5)) return true;
  return meaning === null ? shared > 1 && words >= 0.25 : meaning >= relatedFrom(librarySize, trouble);
}

/** A plan can bring any agent into the task, who then reads what was written before. So until then advice must be public. */
async function recallable({ db, by }: Call, channelId: ChannelId, { task }: Partial<InboxItemView>) {
  const here = await candidatesFor(db, by, channelId, 'recallable');
  if (here.length === 0 || !task?.steps.some(({ kind, status }) => kind === 'plan' && status !== 'completed'))
    return here;
  const open = new Set((await candidatesFor(db, by, BLACKBOARD, 'recallable')).map(({ id }) => id));
  return here.filter(({ id }) => open.has(id));
}

export async function recallFor(
  call: Call,
  { channel_id }: InboxItem,
  view: Partial<InboxItemView>,
): Promise<{ patterns: RecalledPattern[] }> {
  const { db, ledger, by, config } = call;
  if (view.message?.metadata.recall === false) return { patterns: [] };
  const candidates = await recallable(call, channel_id, view);
  if (candidates.length === 0) return { patterns: [] };
  const question = questionIn(view, (await getInstance(db, by))?.instance_name ?? by);
  if (subjectOf(question).length === 0) return { patterns: [] };
  const index = patternIndexOf(ledger);
  const compared = await index.compare(
    question,
    candidates,
    index.isLate ? 0 : config.patterns.recall_wait_ms,
  );
  const found = bestFirst(compared.filter((one) => bearsOn(one, candidates.length)));
  const least = found[0] ? SHARE_OF_BEST * scoreOf(found[0]) : 0;
  const best = found
    .filter((one, place) => place === 0 || scoreOf(one) >= least)
    .slice(0, RECALL_LIMITS.patterns);
  return {
    patterns: (await patternsOf(db, best)).map((pattern) => ({
      pattern_id: pattern.pattern_id,
      channel_id: pattern.channel_id,
      name: pattern.name,
      description: clip(pattern.description, RECALL_LIMITS.description),
      helped_count: pattern.helped_by.length,
      misled_count: pattern.misled_by.length,
    })),
  };
}

/** For a model that works over MCP. */
export const describeAdvice = ({ patterns }: InboxItemView): string | null =>
  patterns.length === 0
    ? null
    : lines(
        "The team's advice, from its library. Follow what fits, and give the ids of only those as patterns_used:",
        ...patterns.map(
          ({ pattern_id, name, description }) =>
            `  pattern ${pattern_id} ${quote(name, 220)}: ${quote(description, 800, `read_patterns pattern_id=${pattern_id}`)}`,
        ),
      );
