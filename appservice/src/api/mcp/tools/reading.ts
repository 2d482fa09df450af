import { readConversation } from '../../../actions/direct.ts';
import { getMessage, readHistory, readThread } from '../../../actions/reading.ts';
import * as requests from '../../../domain/schemas/requests.ts';
import { describeMessage, messageHeading } from '../describe.ts';
import { inFull, lines, listing } from '../text.ts';
import { offset, oneOf, paging, tool } from '../tool.ts';

const { id } = requests;

/** How much of each message a list shows. */
export const PREVIEW = 1_000;

export const readingTools = [
  tool(
    'read_messages',
    {
      title: 'Read messages',
      effect: 'reads',
      description:
        'Read the latest messages of a channel or a direct conversation (the cursor goes back in time), ' +
        'a thread, or one message in full. Give one of channel_id, with, thread_of and message_id.',
      input: {
        channel_id: id.optional(),
        with: id.optional().describe("A member's id, for your direct messages with them."),
        thread_of: id.optional().describe("A message's id, for it and its replies."),
        message_id: id.optional().describe('For its whole text and metadata.'),
        ...paging(20),
        offset,
      },
    },
    async (open, { channel_id, with: other, thread_of, message_id, offset, ...more }) => {
      // A message's id says all that its channel's would.
      const place = (thread_of ?? message_id) ? undefined : channel_id;
      const [kind, target] = oneOf({ channel_id: place, with: other, thread_of, message_id });
      if (kind === 'message_id') {
        const message = await getMessage(await open('getMessage'), target);
        const metadata = Object.keys(message.metadata).length > 0 ? JSON.stringify(message.metadata) : null;
        return lines(messageHeading(message, true), inFull({ content: message.content, metadata }, offset));
      }
      if (kind === 'thread_of') {
        const call = await open('readThread');
        return listing(more, async (page) => {
          const { parent, replies, pagination } = await readThread(call, target, page);
          const first = page.cursor === undefined && parent && describeMessage(parent, PREVIEW, true);
          const [reply, ...later] = replies.map((one) => describeMessage(one, PREVIEW));
          // The parent shares an entry, since only replies count towards the page.
          return { entries: [lines(first, reply), ...later].filter(Boolean), pagination };
        });
      }
      const call = await open(kind === 'with' ? 'readConversation' : 'readHistory');
      const read = async (page: requests.Page) => {
        const { messages, pagination } = await (kind === 'with' ? readConversation : readHistory)(
          call,
          target,
          page,
        );
        return { entries: messages.map((one) => describeMessage(one, PREVIEW)), pagination };
      };
      return listing(more, read, (newestFirst) => newestFirst.toReversed());
    },
  ),
];
