import { bold } from '../../domain/announcements.ts';
import { isCommand } from '../../domain/commands.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { literal, plainText } from '../../domain/markdown.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { clip } from '../../domain/storable.ts';
import { bullets, type Command, linkTo, mistake } from '../../matrix/commands/command.ts';
import { searchMessages } from './actions.ts';
import * as schemas from './schemas.ts';

const RESULTS = 5;

export const search: Command = {
  takes: 'WORDS',
  does: 'search this channel and the public ones',
  async run(invocation) {
    const { as, rest, channelId, mayShow } = invocation;
    if (rest === '') throw mistake('Say what to search for.');
    const call = as('searchMessages');
    const request = parse(schemas.searchMessages, { q: rest });
    // Searching all that the asker may read could fill the page with what this room may not see.
    const here = await searchMessages(call, { ...request, channel_id: channelId });
    const inPublic = await searchMessages({ ...call, by: SYSTEM }, request);
    const found = [...here.results, ...inPublic.results.filter((one) => one.channel_id !== channelId)]
      .filter((one) => mayShow(one.channel_id) && !isCommand(one.content))
      .sort((a, b) => b.rank - a.rank);
    const lines = [];
    for (const one of found.slice(0, RESULTS))
      lines.push(
        `${bold(call.names.shown(one.sender_id, one.sender_name))} in ${await linkTo(invocation, one)}: ${literal(clip(plainText(one.content), 200))}`,
      );
    return lines.length > 0 ? bullets(lines) : 'Nothing matches that, here or in a public channel.';
  },
};
