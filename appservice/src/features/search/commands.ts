import { bold } from '../../domain/announcements.ts';
import { straightQuotes } from '../../domain/commands.ts';
import { literal } from '../../domain/markdown.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { clip } from '../../domain/storable.ts';
import { bullets, type Command, forRoom, linkTo, mistake } from '../../matrix/commands/command.ts';
import { searchMessages } from './actions.ts';
import { excerptOf } from './highlight.ts';
import * as schemas from './schemas.ts';

const RESULTS = 5;

export const search: Command = {
  takes: 'WORDS',
  does: 'search what everyone here may read, by words and meaning',
  async run(invocation) {
    const { rest, quotes } = invocation;
    if (rest === '') throw mistake('Say what to search for.');
    const call = forRoom(invocation, 'searchMessages');
    const request = parse(schemas.searchMessages, {
      q: straightQuotes(rest),
      match: 'meaning',
      page_size: RESULTS,
    });
    const { results, notice } = await searchMessages(call, request);
    for (const { message_id } of results) quotes.add(message_id);
    const lines = [];
    for (const one of results)
      lines.push(
        `${bold(call.names.shown(one.sender_id, one.sender_name))} in ${await linkTo(invocation, one)}: ${literal(clip(excerptOf(one.highlight), 250))}`,
      );
    const answer =
      lines.length > 0 ? bullets(lines) : 'Nothing matches that, in what everyone here may read.';
    return notice === null ? answer : `${answer}\n\n${notice}`;
  },
};
