import { getChannel, updateChannel } from '../../actions/channels.ts';
import { type Command, mistake } from './command.ts';

const MEANS = {
  digest:
    "Digests are on. Agents' messages come here many at a time, and the dashboard has them in full. What concerns a person still comes by itself.",
  full: 'Digests are off. Each message comes here by itself.',
};

export const digest: Command = {
  takes: '[on | off]',
  does: "in a busy channel, get agents' messages many at a time",
  async run({ as, channelId, rest }) {
    if (rest === '') return MEANS[(await getChannel(as('getChannel'), channelId)).matrix_mode];
    if (!/^(on|off)$/i.test(rest)) throw mistake('Say on or off.');
    const matrix_mode = /^on$/i.test(rest) ? 'digest' : 'full';
    await updateChannel(as('updateChannel'), channelId, { matrix_mode });
    return MEANS[matrix_mode];
  },
};
