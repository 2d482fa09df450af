// What a model writes between tags such as <think> is its reasoning, and no part of its answer.
import type { Env, MarkdownIt } from 'markdown-it';

const NAMES = 'think|thinking|thought|thoughts|reasoning|reflection|scratchpad|seed:think';
/** How models spell the tags, other than as XML. */
const OTHER_TAGS = new Map([
  ['[THINK]', '[/THINK]'],
  ['◁think▷', '◁/think▷'],
  ['<|begin_of_thought|>', '<|end_of_thought|>'],
  ['<|START_THINKING|>', '<|END_THINKING|>'],
]);

const quoted = (text: string): string => text.replace(/[[\]|]/g, '\\$&');

/** Finds the tags, and steps over the places where a tag is only being shown. */
const LANDMARK = new RegExp(
  [
    /^[ \t]*(?:[*+-] |\d{1,9}[.)] )?(?<fence>`{3,}(?=[^`\n]*$)|~{3,})/.source,
    /^(?: {4}|\t| {0,3}>).*|\\.|`+(?:[^`\n]+`+)?/.source,
    `(?<open><(?<name>${NAMES})(?: [^<>\\n]{0,200})?>|${[...OTHER_TAGS.keys()].map(quoted).join('|')})`,
    `(?<close></(?:${NAMES})>)`,
  ].join('|'),
  'gim',
);

/** After a lone closing tag. In a sentence about the tag, or in JSON, something else follows. */
const ANSWER_STARTS = /^(?: ?\r?\n\s*\S| ?[\p{Lu}\p{Lo}\p{N}*#@])/u;

function find(pattern: string, source: string, from: number): { start: number; end: number } | null {
  const search = new RegExp(pattern, 'gim');
  search.lastIndex = from;
  const found = search.exec(source);
  return found && { start: found.index, end: search.lastIndex };
}

interface Span {
  start: number;
  end: number;
  text: string;
}

function* spansIn(source: string): Generator<Span> {
  const landmarks = new RegExp(LANDMARK);
  const neverClosed = new Set<string>();
  let [hasSeenTag, lastEnd] = [false, 0];
  for (let found = landmarks.exec(source); found; found = landmarks.exec(source)) {
    const { fence, open, name, close } = found.groups ?? {};
    const [start, inside] = [found.index, landmarks.lastIndex];
    const before = source.slice(Math.max(lastEnd, start - 4), start);
    const startsLine = /(?:^|\n) {0,3}$/.test(before);
    if (fence) {
      const closing = `^[ \\t]*${fence.charAt(0)}{${fence.length},}[ \\t]*$`;
      landmarks.lastIndex = find(closing, source, inside)?.end ?? source.length;
    } else if (close) {
      // Some chat templates write the opening tag themselves, so the model's text has only the closing one.
      const endsThought = startsLine || /(?:[\p{L}\p{N}]|[.!?。] ?)$/u.test(before);
      if (
        !hasSeenTag &&
        endsThought &&
        ANSWER_STARTS.test(source.slice(inside)) &&
        !/^\s*\[?\s*[{"]/.test(source.slice(0, 20))
      )
        yield { start: 0, end: (lastEnd = inside), text: source.slice(0, start) };
      hasSeenTag = true;
    } else if (open) {
      hasSeenTag = true;
      // A model may open with one of <think> and <thinking>, and close with the other.
      const closer = name
        ? `</${name.toLowerCase().replace(/^think(?:ing)?$/, 'think(?:ing)?')}>`
        : quoted(OTHER_TAGS.get(open) ?? '');
      // Within a line it may be talk about the tag, as in "between <think> and </think>".
      const mayBeTalk = !/[\p{L}\p{N}@\r\n]/u.test(source.charAt(inside));
      if (closer === '' || (!startsLine && (mayBeTalk || neverClosed.has(closer)))) continue;
      const closed = find(`${closer}(?!\`)`, source, inside);
      if (closed || startsLine) {
        landmarks.lastIndex = lastEnd = closed?.end ?? source.length;
        yield { start, end: lastEnd, text: source.slice(inside, closed?.start) };
      } else neverClosed.add(closer);
    }
  }
}

export interface Split {
  answer: string;
  reasoning: string;
  /** How much of the source comes before the answer's first word. */
  leadLength: number;
}

/** A tag that starts its line and is never closed, as in a stream, takes the rest of the text. */
export function splitReasoning(source: string): Split {
  const thoughts: string[] = [];
  let [answer, position, leadLength] = ['', 0, 0];
  for (const { start, end, text } of spansIn(source)) {
    const between = source.slice(position, start);
    const leads = position === leadLength && between.trim() === '';
    thoughts.push(text.trim());
    position = leads ? (find('\\S', source, end)?.start ?? source.length) : end;
    if (leads) leadLength = position;
    else answer += between;
  }
  return { answer: answer + source.slice(position), reasoning: thoughts.join('\n\n').trim(), leadLength };
}

/** For parsing the reasoning itself, in which a tag is only text. */
export const insideReasoning = (): Env => ({ isReasoning: true });

/**
 * Makes all of a text's reasoning one token, after the others. It comes last, since a client's preview of a message
 * is the start of its HTML without the tags.
 */
export function reasoning(md: MarkdownIt): void {
  md.core.ruler.after('normalize', 'take_reasoning', (state) => {
    if (state.env.isReasoning) return;
    const split = splitReasoning(state.src);
    state.src = split.answer;
    state.env.reasoning = split.reasoning;
  });
  md.core.ruler.push('add_reasoning', ({ env: { reasoning: content }, tokens, Token }) => {
    if (content) tokens.push(Object.assign(new Token('reasoning', 'details', 0), { content }));
  });
  md.renderer.rules.reasoning = (tokens, at) =>
    `<details><summary>Reasoning</summary>\n${md.render(tokens[at]?.content ?? '', insideReasoning())}</details>`;
}
