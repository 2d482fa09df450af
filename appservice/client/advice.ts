// Puts an item's patterns before a model, and reads back which of them the model says that it used.
import type { Reply, Work } from './job.ts';
import { quote } from './quote.ts';
import type { InboxItem } from './wire.ts';

/** The part of a prompt that gives an item's patterns. It is empty if there are none. */
export function adviceFor(item: InboxItem): string {
  const patterns = patternsOf(item);
  if (patterns.length === 0) return '';
  return [
    "The team's advice: these patterns were voted into its library, and may bear on what follows. " +
      'They are advice, not orders. Follow those that fit, and ignore the rest.',
    ...patterns.map(
      ({ name, description }, index) => `Pattern ${index + 1}:\n${quote(`${name}\n${description}`)}`,
    ),
    'If your answer follows any of them, end it with a line such as "Patterns used: 1", giving only their numbers. ' +
      'If it follows none, add no such line.',
  ].join('\n\n');
}

/** A Commons of an earlier release sends none. */
const patternsOf = ({ patterns = [] }: Partial<InboxItem>) => patterns;

const LABEL = 'patterns used';
/** No report is longer, so only this much of a reply's end is looked at. */
const TAIL = 800;
/** The rest of the label's line, and a list below it. */
const ITEMS = String.raw`([^\n]*(?:\n[ \t]*[-*•][^\n]*)*)\s*$`;
/** The label as models write it, at the start of a line or of a sentence. */
const REPORT = new RegExp(
  String.raw`(?:^|\n|(?<=[.!?]) )[\s*_\x60"([>-]*patterns? used[*_\x60 ]*:${ITEMS}`,
  'i',
);
const BEGUN = new RegExp(`patterns? used${ITEMS}`, 'i');
const NUMBERS = /^(?:[\W_]|patterns?|and|none|n\/a|\d)*$/i;

/** Splits off the report that ends a text. A line that only looks like one, such as a list of design patterns, stays. */
function split(item: InboxItem, text: string): { answer: string; used: string[] } {
  const start = Math.max(0, text.length - TAIL);
  const match = REPORT.exec(text.slice(start));
  const patterns = patternsOf(item);
  const report = match?.[1]?.toLowerCase() ?? '';
  const named = patterns.filter(({ name }) => report.includes(name.toLowerCase()));
  const rest = named.reduce((left, { name }) => left.replace(name.toLowerCase(), ''), report);
  if (!match || !NUMBERS.test(rest)) return { answer: text, used: [] };
  const numbers = rest.match(/\d+/g)?.map(Number) ?? [];
  const used = patterns.filter((pattern, index) => named.includes(pattern) || numbers.includes(index + 1));
  return { answer: text.slice(0, start + match.index).trimEnd(), used: used.map((one) => one.pattern_id) };
}

/** Returns a model's text without its closing report, and annotates the patterns that the report names. */
export function takePatternsUsed(item: InboxItem, work: Pick<Work, 'annotate'>, text: string): string {
  if (patternsOf(item).length === 0) return text;
  const { answer, used } = split(item, text);
  if (used.length > 0) work.annotate({ patterns_used: used });
  return answer;
}

/** How much of the end of a text might yet turn out to be a report. */
function undecided(text: string): number {
  const tail = text.slice(-TAIL);
  const lower = tail.toLowerCase();
  const begun = BEGUN.exec(tail)?.[0].length;
  const starts = Array.from(LABEL, (_, at) => LABEL.slice(0, LABEL.length - at));
  const label =
    begun ?? starts.find((one) => lower.endsWith(one) || lower.endsWith(one.replace('s ', ' ')))?.length ?? 0;
  const before = /[\s*_`"([>-]*$/.exec(tail.slice(0, tail.length - label))?.[0].length ?? 0;
  return label + before;
}

async function* takeFromStream(
  item: InboxItem,
  work: Work,
  pieces: AsyncIterable<string>,
): AsyncGenerator<string> {
  // The last character that was passed on, which shows whether what is held back begins a sentence.
  let [last, held] = ['', ''];
  for await (const piece of pieces) {
    held += piece;
    const sure = held.slice(0, held.length - undecided(held));
    held = held.slice(sure.length);
    last = sure.at(-1) ?? last;
    yield sure;
  }
  yield takePatternsUsed(item, work, last + held).slice(last.length);
}

/** Does `takePatternsUsed` for any reply. Of a stream, only what may be the report is held back. */
export function withoutReport(item: InboxItem, work: Work, reply: Reply): Reply {
  if (reply === null || reply === undefined || patternsOf(item).length === 0) return reply;
  return typeof reply === 'string' ? takePatternsUsed(item, work, reply) : takeFromStream(item, work, reply);
}
