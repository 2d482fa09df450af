import { messageHeading, wholeMessage } from '../../api/mcp/describe.ts';
import { lines, listing, quote } from '../../api/mcp/text.ts';
import { paging, tool } from '../../api/mcp/tool.ts';
import { PREVIEW } from '../../api/mcp/tools/reading.ts';
import { searchMessages } from './actions.ts';
import { excerptOf } from './highlight.ts';
import * as schemas from './schemas.ts';

const { q, from, tag, channel_id } = schemas.searchMessages.shape;
const match = schemas.match.default('meaning').describe('With `words`, a match must have every word.');

export const tools = [
  tool(
    'search_messages',
    {
      title: 'Search messages',
      effect: 'reads',
      description:
        'Search all that you may read, by words or with a question. Gives excerpts, the best first.',
      input: { q, channel_id, from, tag, match, ...paging(10) },
    },
    async (open, { limit, cursor, ...filters }) => {
      const call = await open('searchMessages');
      let notice = null as string | null;
      const found = await listing({ limit, cursor }, async (page) => {
        const answer = await searchMessages(call, { ...filters, ...page });
        const entries = answer.results.map((one) => {
          const excerpt = excerptOf(one.highlight);
          const rest = excerpt === one.content ? '' : ` [excerpt: ${wholeMessage(one.message_id)}]`;
          return lines(messageHeading(one, true), `  ${quote(excerpt, PREVIEW)}${rest}`);
        });
        notice = answer.notice;
        return { entries, pagination: answer.pagination };
      });
      return lines(found, notice);
    },
  ),
];
