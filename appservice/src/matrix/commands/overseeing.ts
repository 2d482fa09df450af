// Seeing what waits for a person, and stopping agents.
import * as inbox from '../../actions/inbox.ts';
import * as pauses from '../../actions/pauses.ts';
import { bold } from '../../domain/announcements.ts';
import { NOTHING_TO_STOP, reasonShown } from '../../domain/answers.ts';
import { headAndTail } from '../../domain/commands.ts';
import { CommonsError } from '../../domain/errors.ts';
import { literal } from '../../domain/markdown.ts';
import { parse } from '../../domain/schemas/parse.ts';
import * as requests from '../../domain/schemas/requests.ts';
import type * as work from '../../domain/schemas/work.ts';
import { bullets, type Command, failuresShown, type Invocation, linkTo, named } from './command.ts';

export const pending: Command = {
  takes: '',
  does: 'what waits for you: approvals, open proposals, failing agents, pauses',
  async run(invocation) {
    const { as, mayShow } = invocation;

    const stopped = [];
    for (const { channel_id, instance_id, ends_at } of (await pauses.listPauses(as('listPauses'))).pauses) {
      if (channel_id !== null && !mayShow(channel_id)) continue;
      const where =
        channel_id === null ? 'everywhere' : `in ${await linkTo(invocation, { channel_id, event_id: null })}`;
      stopped.push(
        `${instance_id === null ? 'All agents' : literal(instance_id)} ${where}${ends_at ? ', by the loop guard' : ''}`,
      );
    }
    const sections: [string, string[]][] = [];
    for (const { pending } of as('listPauses').ledger.features)
      if (pending) sections.push([pending.title, await pending.lines(invocation)]);
    const failing = (await failuresShown(invocation)).map(
      (failure) => `${bold(failure.instance_name)}: ${literal(reasonShown(failure))}`,
    );
    sections.push(['Failing agents', failing], ['Paused', stopped]);
    const filled = sections.filter(([, lines]) => lines.length > 0);
    return (
      filled.map(([title, lines]) => `${title}:\n\n${bullets(lines)}`).join('\n\n') || 'Nothing is waiting.'
    );
  },
};

/** The scopes that a command may mean, the widest first. */
async function scopesOf({ as, channelId }: Invocation, text: string): Promise<work.ScopeRequest[]> {
  const words = text.trim().split(/\s+/);
  const place = /^(here|everywhere)$/i.test(words.at(-1) ?? '') ? words.pop()?.toLowerCase() : undefined;
  const name = words.join(' ');
  const everyone = /^(all|all agents|everyone)$/i.test(name);
  const instance_id = name === '' || everyone ? null : (await named(as('getInstance'), name)).instance_id;
  const [here, everywhere] = [
    { instance_id, channel_id: channelId },
    { instance_id, channel_id: null },
  ];
  if (place === 'here' || (name === '' && place === undefined)) return [here];
  return instance_id === null || place === 'everywhere' ? [everywhere] : [everywhere, here];
}

/** Acts in each scope in turn until `act` has had enough, passing over those that the person has no say in. */
async function inScopes(
  scopes: work.ScopeRequest[],
  act: (scope: work.ScopeRequest) => Promise<'enough' | 'go on'>,
): Promise<void> {
  let allowed = false;
  for (const scope of scopes) {
    try {
      if ((await act(scope)) === 'enough') return;
      allowed = true;
    } catch (error) {
      const mayPass = allowed || scope !== scopes.at(-1);
      if (!(mayPass && error instanceof CommonsError && error.code === 'forbidden')) throw error;
    }
  }
}

const reach = ({ instance_id, channel_id }: work.ScopeRequest): string =>
  `${instance_id ? literal(instance_id) : 'all agents'} ${channel_id ? 'in this channel' : 'everywhere'}`;

export const pause: Command = {
  takes: '[NAME | all] [here] [: REASON]',
  does: 'stop the agents of this channel, one agent, or all of them',
  async run(invocation) {
    const [target, reason] = invocation.rest.startsWith(':')
      ? ['', invocation.rest.slice(1).trim()]
      : headAndTail(invocation.rest);
    let answer = '';
    await inScopes(await scopesOf(invocation, target), async (scope) => {
      await pauses.pause(
        invocation.as('pause'),
        scope,
        parse(requests.reason.nullable(), reason || null, 'REASON'),
      );
      answer = `Paused: ${reach(scope)}.`;
      return 'enough';
    });
    return answer;
  },
};

export const resume: Command = {
  takes: '[NAME | all] [here]',
  does: 'end a pause, or a hold of the loop guard',
  async run(invocation) {
    const ended: string[] = [];
    await inScopes(await scopesOf(invocation, invocation.rest), async (scope) => {
      if ((await pauses.resume(invocation.as('resume'), scope)).resumed) ended.push(reach(scope));
      return 'go on';
    });
    return ended.length > 0
      ? `Resumed: ${ended.join(' and ')}.`
      : 'There is no such pause. `!commons pending` lists them.';
  },
};

export const stop: Command = {
  takes: '[NAME]',
  does: 'stop an answer that is under way, as reacting with 🛑 does',
  async run({ as, channelId, parentId, rest }) {
    const instance_id = rest === '' ? undefined : (await named(as('getInstance'), rest)).instance_id;
    const request = { channel_id: channelId, instance_id, message_id: parentId ?? undefined };
    return (await inbox.stop(as('stopAnswers'), request)).stopped.length > 0 ? '' : NOTHING_TO_STOP;
  },
};
