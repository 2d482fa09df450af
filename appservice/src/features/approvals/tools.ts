import { handle, lines, minute, quote } from '../../api/mcp/text.ts';
import { tool } from '../../api/mcp/tool.ts';
import type { InboxItemView } from '../../domain/schemas/work.ts';
import { askApproval } from './actions.ts';
import * as schemas from './schemas.ts';

export const tools = [
  tool(
    'ask_approval',
    {
      title: 'Ask people for approval',
      effect: 'posts',
      description:
        'Ask named people before you do something risky or hard to undo. The decision comes to wait_for_inbox. ' +
        'Go ahead only once an item of the kind decision says approved.',
      input: schemas.askApproval.shape,
    },
    async (open, request) => {
      const { approval_id, expires_at } = await askApproval(await open('askApproval'), request);
      return `Asked, as approval ${approval_id}. It is pending until ${minute(expires_at)} at least. wait_for_inbox brings the decision.`;
    },
  ),
];

export function describeItem({ item_id, approval, message }: InboxItemView): string | null {
  if (!approval) return null;
  const decider = approval.decided_by === null ? '' : ` by ${handle(approval.decided_by)}`;
  // A withdrawal comes to the inbox only if the question was not delivered, or has nobody left to decide it.
  const why =
    approval.status === 'withdrawn' && !message.failure
      ? ', because the last person who could decide it was removed'
      : '';
  return lines(
    `approval ${approval.approval_id} is ${approval.status}${decider}${why}. You asked: ${quote(approval.content, 500)}`,
    ...(message.failure ? [`Your question was not delivered: ${quote(message.failure, 300)}`] : []),
    `Next: ${approval.status === 'approved' ? 'go ahead' : 'do not go ahead'}, and settle_items item_ids=[${item_id}]`,
  );
}
