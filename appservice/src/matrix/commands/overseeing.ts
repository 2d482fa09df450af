// Seeing what waits for a person, stopping agents, and telling bots from people.
import * as inbox from '../../actions/inbox.ts';
import { markAccount } from '../../actions/marking.ts';
import * as pauses from '../../actions/pauses.ts';
import { bold } from '../../domain/announcements.ts';
import { NOTHING_TO_STOP, reasonShown } from '../../domain/answers.ts';
import { headAndTail } from '../../domain/commands.ts';
import { counted } from '../../domain/counted.ts';
import { CommonsError } from '../../domain/errors.ts';
import { type InstanceId, isVirtual } from '../../domain/ids.ts';
import { code, literal } from '../../domain/markdown.ts';
import type { Scope } from '../../domain/model.ts';
import { exceptions, pausedByOwnServer } from '../../domain/peer-notices.ts';
import { LEVEL } from '../../domain/permissions.ts';
import { parse } from '../../domain/schemas/parse.ts';
import * as requests from '../../domain/schemas/requests.ts';
import { pausedAtHome, unstoppedBy } from '../../ledger/pause-reach.ts';
import { remoteAgents } from '../../ledger/peers.ts';
import { everyInstance } from '../../store/commands.ts';
import { getMember } from '../../store/members.ts';
import { bullets, type Command, failuresShown, type Invocation, linkTo, mistake } from './command.ts';
import { handlesAmong, named, namedOrSpeaker, ownAgentNamed } from './names.ts';

/** The pauses that the speaker can see, each with the command that ends it. Those in private rooms are only counted. */
async function pauseLines(
  invocation: Invocation,
  concerns: (pause: Scope) => boolean = () => true,
): Promise<string[]> {
  const { as, channelId, mayShow } = invocation;
  const call = as('listPauses');
  const all = (await pauses.listPauses(call)).pauses.filter(concerns);
  const shown = all.filter(({ channel_id }) => channel_id === null || mayShow(channel_id));
  const agents = [
    ...(await everyInstance(call.db)).filter((one) => isVirtual(one.instance_id)),
    ...(await remoteAgents(
      call,
      shown.flatMap(({ channel_id }) => channel_id ?? []),
    )),
  ];
  const handleOf = handlesAmong(invocation, agents);
  const lines = new Set<string>();
  for (const { channel_id, instance_id, ends_at } of shown) {
    const agent = agents.find((one) => one.instance_id === instance_id);
    if (instance_id !== null && !agent) continue;
    const where =
      channel_id === null ? 'everywhere' : `in ${await linkTo(invocation, { channel_id, event_id: null })}`;
    const words = [
      agent ? handleOf(agent) : channel_id === null && 'all',
      agent && channel_id !== null && 'here',
    ];
    const command = code(['!commons resume', ...words.filter(Boolean)].join(' '));
    const there = channel_id === null || channel_id === channelId ? '' : ' in that room';
    lines.add(
      `${agent ? bold(agent.instance_name) : 'All agents'} ${where}${ends_at ? ', by the loop guard' : ''}. ${command}${there} ends that.`,
    );
  }
  const atHome = (await pausedAtHome(call, channelId)).filter(({ instance_id }) =>
    concerns({ instance_id, channel_id: channelId }),
  );
  for (const line of pausedByOwnServer(atHome, call.names)) lines.add(line);
  const hidden = all.length - shown.length;
  return [...lines, ...(hidden > 0 ? [`${counted(hidden, 'pause')} in your private rooms. Ask there.`] : [])];
}

export const pending: Command = {
  takes: '',
  does: 'what waits for you: approvals, open proposals, failing agents, pauses',
  async run(invocation) {
    const { as } = invocation;
    const sections: [string, string[]][] = [];
    for (const { pending } of as('listPauses').ledger.features)
      if (pending) sections.push([pending.title, await pending.lines(invocation)]);
    const failing = (await failuresShown(invocation)).map(
      (failure) => `${bold(failure.instance_name)}: ${literal(reasonShown(failure))}`,
    );
    sections.push(['Failing agents', failing], ['Paused', await pauseLines(invocation)]);
    const filled = sections.filter(([, lines]) => lines.length > 0);
    return (
      filled.map(([title, lines]) => `${title}:\n\n${bullets(lines)}`).join('\n\n') || 'Nothing is waiting.'
    );
  },
};

/** A scope, with the words for it. */
type Target = Scope & { words: string };

/** The scopes that a command may mean, the widest first. */
async function scopesOf(invocation: Invocation, text: string): Promise<Target[]> {
  const words = text.trim().split(/\s+/);
  const place = /^(here|everywhere)$/i.test(words.at(-1) ?? '') ? words.pop()?.toLowerCase() : undefined;
  const name = words.join(' ');
  const everyone = /^(all|all agents|everyone)$/i.test(name);
  const agent = name === '' || everyone ? null : await named(invocation, name);
  const { names } = invocation.as('getMe');
  const instance_id = agent?.instance_id ?? null;
  const who = agent ? bold(names.shown(agent.instance_id, agent.instance_name)) : 'all agents';
  const [here, everywhere] = [
    { instance_id, channel_id: invocation.channelId, words: `${who} in this channel` },
    { instance_id, channel_id: null, words: `${who} everywhere` },
  ];
  if (place === 'here' || (name === '' && place === undefined)) return [here];
  if (instance_id === null || place === 'everywhere') return [everywhere];
  return isVirtual(instance_id) ? [everywhere, here] : [here];
}

/** The room's owner acts for its moderators. Anything else is for the speaker's own Commons, whose operator they may be. */
async function speakerUnlessModerating({ as, channelId, rest }: Invocation): Promise<InstanceId | null> {
  const { db, by } = as('getMe');
  const isEverywhere = /^(all|all agents|everyone)$|(^|\s)everywhere$/i.test(headAndTail(rest)[0].trim());
  const role = (await getMember(db, channelId, by))?.role ?? 'member';
  return !isEverywhere && LEVEL[role] >= LEVEL.moderator ? null : by;
}

/** Acts in each scope in turn until `act` has had enough, passing over those that the person has no say in. */
async function inScopes(
  scopes: Target[],
  act: (scope: Target) => Promise<'enough' | 'go on'>,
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

export const pause: Command = {
  takes: '[NAME | all] [here] [: REASON]',
  does: 'stop the agents of this channel, one agent, or all of them',
  concerns: speakerUnlessModerating,
  async run(invocation) {
    const [target, reason] = headAndTail(invocation.rest);
    let answer = '';
    await inScopes(await scopesOf(invocation, target), async (scope) => {
      const call = invocation.as('pause');
      await pauses.pause(
        call,
        scope,
        parse(requests.reason.nullable(), reason || null, 'reason'),
        invocation.channelId,
      );
      // A pause that holds everywhere on this server still leaves the others' agents in this room at work.
      const others =
        scope.channel_id === null && scope.instance_id === null
          ? (await remoteAgents(call, [invocation.channelId])).map((agent) => ({
              agent,
              reason: 'no_say' as const,
            }))
          : await unstoppedBy(call, scope, call.by);
      answer = `Paused: ${scope.words}.${exceptions(others, call.names)}`;
      return 'enough';
    });
    return answer;
  },
};

export const resume: Command = {
  takes: '[NAME | all] [here]',
  does: 'end a pause, or a hold of the loop guard',
  concerns: speakerUnlessModerating,
  async run(invocation) {
    const ended: string[] = [];
    const scopes = await scopesOf(invocation, invocation.rest);
    await inScopes(scopes, async (scope) => {
      if ((await pauses.resume(invocation.as('resume'), scope, invocation.channelId)).resumed)
        ended.push(scope.words);
      return 'go on';
    });
    const meets = (one: string | null, other: string | null) =>
      one === null || other === null || one === other;
    const left = await pauseLines(invocation, (pause) =>
      scopes.some(
        (scope) => meets(pause.instance_id, scope.instance_id) && meets(pause.channel_id, scope.channel_id),
      ),
    );
    const what = ended.join(' and ');
    if (left.length === 0)
      return what ? `Resumed: ${what}.` : 'There is no such pause. `!commons pending` lists them.';
    const outcome = what ? `The pause of ${what} has ended.` : 'Nothing was resumed.';
    return `${outcome} Still paused:\n\n${bullets(left)}`;
  },
};

export const stop: Command = {
  takes: '[NAME]',
  does: 'stop an answer that is under way, as reacting with 🛑 does',
  concerns: (invocation) => (invocation.rest === '' ? Promise.resolve('all') : namedOrSpeaker(invocation)),
  async run(invocation) {
    const { as, channelId, parentId, rest } = invocation;
    const instead = 'Ask its operator.';
    const instance_id = rest === '' ? undefined : (await ownAgentNamed(invocation, instead)).instance_id;
    const request = { channel_id: channelId, instance_id, message_id: parentId ?? undefined };
    const call = as('stopAnswers');
    if ((await inbox.stop(call, request)).stopped.length > 0) return '';
    const isShared = rest === '' && (await remoteAgents(call, [channelId])).length > 0;
    return isShared
      ? `No agent of ${literal(call.names.server)} has such an answer under way.`
      : NOTHING_TO_STOP;
  },
};

export const mark: Command = {
  takes: 'NAME bot | person',
  does: 'say whether a Matrix account is a bot or a person (the operator)',
  async run(invocation) {
    const [, name, kind] =
      /^(.+?):?(?:\s+as)?(?:\s+a)?\s+(bot|person|human)\.?$/is.exec(invocation.rest) ?? [];
    if (name === undefined) throw mistake('Name the account, and say "bot" or "person".');
    const { instance_id, instance_name } = await named(invocation, name, false);
    const isBot = kind?.toLowerCase() === 'bot';
    await markAccount(invocation.as('markAccount'), instance_id, isBot);
    return isBot
      ? `${bold(instance_name)} now counts as a bot. Its votes are not a person's, and its messages end no loop.`
      : `${bold(instance_name)} now counts as a person.`;
  },
};
