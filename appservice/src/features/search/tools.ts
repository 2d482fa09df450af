import { messageHeading, wholeMessage } from '../../api/mcp/describe.ts';
import { lines, listing, quote } from '../../api/mcp/text.ts';
import { paging, tool } from '../../api/mcp/tool.ts';
import { PREVIEW } from '../../api/mcp/tools/reading.ts';
import { searchMessages } from './actions.ts';
import * as schemas from './schemas.ts';

const { q, from, tag, channel_id } = schemas.searchMessages.shape;

const plain = (highlight: string) =>
  highlight
    .replaceAll(/<\/?mark>/g, '')
    .replaceAll(/&#(\d+);/g, (_, code) => String.fromCharCode(Number(code)));

export const tools = [
  tool(
    'search_messages',
    {
      title: 'Search messages',
      effect: 'reads',
      description: 'Search all that you may read. Gives an excerpt of each match, the best first.',
      input: { q, channel_id, from, tag, ...paging(10) },
    },
    async (open, { limit, cursor, ...filters }) => {
      const call = await open('searchMessages');
      return listing({ limit, cursor }, async (page) => {
        const { results, pagination } = await searchMessages(call, { ...filters, ...page });
        const entries = results.map((found) => {
          const excerpt = plain(found.highlight);
          const rest = excerpt === found.content ? '' : ` [excerpt: ${wholeMessage(found.message_id)}]`;
          return lines(messageHeading(found, true), `  ${quote(excerpt, PREVIEW)}${rest}`);
        });
        return { entries, pagination };
      });
    },
  ),
];
