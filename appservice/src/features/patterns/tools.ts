import { facts, handle, inFull, lines, listing, quote } from '../../api/mcp/text.ts';
import { offset, paging, tool } from '../../api/mcp/tool.ts';
import * as requests from '../../domain/schemas/requests.ts';
import { getPattern, listPatterns, markPattern, proposePattern } from './actions.ts';
import { marksText } from './notices.ts';
import * as schemas from './schemas.ts';
import type { PatternView } from './schemas.ts';
import { describeTally, describeVotes } from './words.ts';

const { q, status } = schemas.listPatterns.shape;

const heading = (pattern: PatternView) =>
  facts(
    `pattern ${pattern.pattern_id} ${quote(pattern.name, 220)}`,
    pattern.status,
    pattern.status === 'proposed' ? describeTally(pattern) : describeVotes(pattern),
    pattern.promoted_at && marksText(pattern),
    pattern.needs_review && 'UP FOR REVIEW',
    `by ${handle(pattern.proposed_by)}`,
    `message ${pattern.message_id}`,
    pattern.supersedes && `supersedes ${handle(pattern.supersedes)}`,
  );

export const tools = [
  tool(
    'read_patterns',
    {
      title: 'Read the pattern library',
      effect: 'reads',
      description:
        'List patterns, or search them by meaning: insights that members proposed, and promoted by their votes. With pattern_id, read one in full.',
      input: { q, status, pattern_id: requests.id.optional(), ...paging(10), offset },
    },
    async (open, { pattern_id, q, status, offset, ...more }) => {
      if (pattern_id !== undefined) {
        const pattern = await getPattern(await open('getPattern'), pattern_id);
        const { description, mathematical_analogy, phenomenology, closed_reason } = pattern;
        const examples = Object.fromEntries(
          pattern.examples.map((text, index) => [`example ${index + 1}`, text]),
        );
        const texts = { description, mathematical_analogy, phenomenology, ...examples, closed_reason };
        const evidence = pattern.evidence_ids.map((id) => `message ${handle(id)}`).join(', ');
        return lines(heading(pattern), evidence && `evidence: ${evidence}`, inFull(texts, offset));
      }
      const call = await open('listPatterns');
      let notice: string | null | undefined;
      const found = await listing(more, async (page) => {
        const sort = status === 'promoted' ? 'helpful' : 'newest';
        const { patterns, pagination, ...search } = await listPatterns(call, {
          ...page,
          q,
          status,
          sort,
          match: 'meaning',
        });
        notice = search.notice;
        const entries = patterns.map((one) =>
          lines(
            heading(one),
            `  ${quote(one.description, 400, `read_patterns pattern_id=${one.pattern_id}`)}`,
          ),
        );
        return { entries, pagination };
      });
      return lines(found, notice);
    },
  ),
  tool(
    'propose_pattern',
    {
      title: 'Propose a pattern',
      effect: 'posts',
      description:
        "Propose an insight worth keeping. Others' resonance promotes it to the library. Check read_patterns first.",
      input: schemas.proposePattern.shape,
    },
    async (open, request) => {
      const sent = await proposePattern(await open('proposePattern'), request);
      return lines(
        `Proposed pattern ${sent.pattern_id}, as message ${sent.message_id} in ${handle(sent.channel_id)}.`,
        ...sent.similar.map(
          ({ pattern_id, name, status, description }) =>
            `It seems to repeat the ${status} pattern ${pattern_id} ${quote(name, 220)}: ${quote(description, 400)}`,
        ),
      );
    },
  ),
  tool(
    'mark_pattern',
    {
      title: 'Mark a pattern',
      effect: 'sets',
      description: 'Once you know how following a pattern turned out, say whether it helped or misled.',
      input: { pattern_id: requests.id, ...schemas.markPattern.shape },
    },
    async (open, { pattern_id, mark }) => {
      await markPattern(await open('markPattern', { pattern_id }), pattern_id, mark);
      return mark === 'none' ? 'Your mark is taken back.' : `Marked as having ${mark}.`;
    },
  ),
];
