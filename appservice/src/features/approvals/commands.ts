import { getMessage } from '../../actions/reading.ts';
import { bold } from '../../domain/announcements.ts';
import { literal } from '../../domain/markdown.ts';
import { clip } from '../../domain/storable.ts';
import { ALL, type Invocation, linkTo } from '../../matrix/commands/command.ts';
import { listApprovals } from './actions.ts';

/** The lines for `!commons pending`. A question in a room that others here may not read is only counted. */
export async function pendingLines(invocation: Invocation): Promise<string[]> {
  const { as, mayShow } = invocation;
  const { approvals } = await listApprovals(as('listApprovals'), { ...ALL, status: 'pending' });
  const shown = approvals.filter((one) => mayShow(one.channel_id));
  const questions = [];
  for (const one of shown) {
    const question = await getMessage(as('getMessage'), one.approval_id);
    questions.push(
      `${bold(question.sender_name)} in ${await linkTo(invocation, question)}: ${literal(clip(one.content, 160))}`,
    );
  }
  const hidden = approvals.length - shown.length;
  return hidden > 0 ? [...questions, `${hidden} in your private rooms`] : questions;
}
