import { bold } from '../../domain/announcements.ts';
import { unquoted } from '../../domain/commands.ts';
import { type Command, type Invocation, mistake } from '../../matrix/commands/command.ts';
import { getMessage } from '../../store/messages.ts';
import { getPattern, markPattern } from '../patterns/actions.ts';
import { patternNamed, patternsFor } from '../patterns/commands.ts';
import { marksText } from '../patterns/notices.ts';
import type { Mark, Pattern } from '../patterns/schemas.ts';
import { citable, promotedNamed } from '../patterns/store.ts';
import { citedAt, markableOn } from './answers.ts';

/** The pattern that a command names, or that the message which it replies to has used. */
async function patternMeant(invocation: Invocation): Promise<Pattern> {
  const { as, rest, parentId } = invocation;
  const { db, by } = as('getPattern');
  const number = /^#?(\d)(?:$|[.,:](?:\s|$))/.exec(rest)?.[1];
  const parent = parentId !== null && (await getMessage(db, parentId));
  if (!parent) return patternNamed(invocation, rest);
  const cited = await markableOn(db, parent);
  // In reply to an answer, words that name no pattern are a remark, as in "misled, the port has changed".
  const isName = cited.length === 0 || (await promotedNamed(db, by, unquoted(rest))).length > 0;
  if (rest !== '' && number === undefined && isName) return patternNamed(invocation, rest);
  const pattern = citedAt(cited, number === undefined ? undefined : Number(number));
  if (pattern) return pattern;
  throw mistake(
    cited.length === 0
      ? 'The message that you replied to used no pattern. Name the one that you mean.'
      : 'Give the number or the name of the pattern that you mean.',
  );
}

export const markCommand = (mark: Mark): Command => ({
  takes: '[NAME]',
  does: `say that a pattern ${mark}, by its name or in reply to an answer that used it`,
  async run(invocation) {
    const { as, channelId } = invocation;
    const { pattern_id } = await patternMeant(invocation);
    const call = as('markPattern');
    await markPattern(call, pattern_id, mark);
    if ((await citable(call.db, call.by, channelId, [pattern_id])).length === 0)
      return 'Your mark is counted.';
    const pattern = await getPattern(call, pattern_id);
    return `Your mark is counted, once. ${bold(pattern.name)}: ${marksText(pattern)}.`;
  },
});

/** The lines for `!commons pending`. */
export async function pendingLines(invocation: Invocation): Promise<string[]> {
  const { patterns } = await patternsFor(invocation, { needs_review: true });
  return patterns.map((pattern) => `${bold(pattern.name)}: ${marksText(pattern)}`);
}
