// The members whom a command names. The rule is that of a mention, and a pill settles it.
import { unescape } from 'node:querystring';
import { choices, handleAmong } from '../../domain/addressing-notices.ts';
import { unquoted } from '../../domain/commands.ts';
import { CommonsError, quoted } from '../../domain/errors.ts';
import { type InstanceId, isVirtual } from '../../domain/ids.ts';
import { Directory, type Mentionable } from '../../domain/mentions.ts';
import type { Instance } from '../../domain/model.ts';
import { foldName } from '../../domain/spelling.ts';
import { mentionable, mentionableMembers } from '../../ledger/addressing.ts';
import { everyInstance } from '../../store/commands.ts';
import { getInstances } from '../../store/instances.ts';
import { type Invocation, mistake } from './command.ts';

/** Some clients write a pill into the plain text as a Markdown link, and a person may paste its address. */
const PILL_LINK = /^(?:\[.*\]\()?https:\/\/matrix\.to\/#\/((?:@|%40)[^?)]+)/;

function nameIn(given: string): string {
  const link = PILL_LINK.exec(given.trim())?.[1];
  return unquoted(link === undefined ? given.replace(/[:,]\s*$/, '') : unescape(link)).replace(/^[@＠]/, '');
}

export interface NameReader {
  fits(given: string): boolean;
  /** The members of the room that a name could mean, once the pills and the rule for names have been applied. */
  members(given: string): InstanceId[];
  /** Throws a mistake unless the name means exactly one. Two pills with the same name are taken in turn. */
  one(given: string): Instance;
}

type Candidate = Mentionable & { instance: Instance };

export async function nameReader(
  { as, channelId, pills }: Invocation,
  agentsOnly = true,
): Promise<NameReader> {
  const { db, names, by } = as('listInstances');
  const inRoom = await mentionableMembers({ db, names }, channelId);
  const members = new Map(inRoom.members.map((one) => [one.instanceId, one]));
  const isShared = inRoom.members.some(({ agentId }) => agentId !== undefined);
  const isAgentHere = (id: InstanceId) => isVirtual(id) || members.get(id)?.agentId !== undefined;
  const known = new Map(
    [...(await everyInstance(db)), ...(await getInstances(db, [...members.keys()]))].map((one) => [
      one.instance_id,
      one,
    ]),
  );
  const candidates = [...known.values()]
    .filter(({ instance_id: id }) => !inRoom.bots.some((bot) => bot.instanceId === id))
    .filter(({ instance_id: id }) => !agentsOnly || isAgentHere(id) || pills.includes(id))
    .map((instance): Candidate => {
      const member = members.get(instance.instance_id);
      // Where several Commons read a name, the room's members come first, as they do for a mention.
      return { ...(member ?? { ...mentionable(names, instance), absent: isShared }), instance };
    });
  const directory = new Directory(candidates, names.matrixId(by));
  const taken = new Set<InstanceId>();

  function meant(name: string): Candidate[] {
    const all = directory.allCalled(name);
    const withPills = pills.flatMap((id) => all.filter((one) => one.instanceId === id));
    const pill = withPills.find((one) => !taken.has(one.instanceId)) ?? withPills[0];
    return pill ? [pill] : directory.called(name);
  }

  return {
    fits: (given) => directory.allCalled(nameIn(given)).length > 0,
    members: (given) => meant(nameIn(given)).flatMap(({ instanceId: id }) => (members.has(id) ? [id] : [])),
    one(given) {
      const name = nameIn(given);
      const all = meant(name);
      const [found] = all;
      if (!found) {
        const near = directory.nearly(name);
        const help =
          near.length > 0 ? `Did you mean ${choices(near, quoted)}?` : 'The command "who" lists them.';
        throw mistake(`${agentsOnly ? 'No agent' : 'Nobody'} here is called ${quoted(name)}. ${help}`);
      }
      if (all.length > 1) throw mistake(`Several are called ${quoted(name)}. Write ${choices(all, quoted)}.`);
      if (agentsOnly && !isAgentHere(found.instanceId))
        throw mistake(`${names.shown(found.instanceId, found.name)} is no agent of a Commons.`);
      taken.add(found.instanceId);
      return found.instance;
    },
  };
}

export const named = async (invocation: Invocation, given: string, agentsOnly = true): Promise<Instance> =>
  (await nameReader(invocation, agentsOnly)).one(given);

/**
 * For a command that only an agent's own Commons can carry out. If the name means no member, the speaker's Commons
 * looks among its other agents.
 */
export async function namedOrSpeaker(invocation: Invocation): Promise<InstanceId> {
  const [only, ...others] = (await nameReader(invocation)).members(invocation.rest);
  return only !== undefined && others.length === 0 ? only : invocation.as('getMe').by;
}

/** The agent that such a command names. Another server's gets here only if its own Commons does not answer for it. */
export async function ownAgentNamed(invocation: Invocation, instead: string): Promise<Instance> {
  const agent = await named(invocation, invocation.rest);
  const { instance_id: id, instance_name } = agent;
  if (isVirtual(id)) return agent;
  const shown = invocation.as('getMe').names.shown(id, instance_name);
  throw new CommonsError(
    'conflict',
    `The Commons of ${shown} takes no commands here: it runs an earlier release, or its bot is not in this room. ${instead}`,
  );
}

/** Returns what to type for an instance. That is its name, unless another of these has the same. */
export function handlesAmong({ as }: Invocation, all: readonly Instance[]): (one: Instance) => string {
  const { names } = as('listInstances');
  const byName = Map.groupBy(all, (one) => foldName(one.instance_name));
  return (one) => {
    const namesakes = (byName.get(foldName(one.instance_name)) ?? []).map((other) =>
      mentionable(names, other),
    );
    return handleAmong(mentionable(names, one), namesakes);
  };
}
