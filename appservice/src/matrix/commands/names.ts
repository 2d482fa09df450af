// The members whom a command names. The rule is that of a mention, and a pill settles it.
import { unescape } from 'node:querystring';
import { choices, handleAmong } from '../../domain/addressing-notices.ts';
import { unquoted } from '../../domain/commands.ts';
import { quoted } from '../../domain/errors.ts';
import { type InstanceId, isVirtual } from '../../domain/ids.ts';
import { Directory, type Mentionable } from '../../domain/mentions.ts';
import type { Instance } from '../../domain/model.ts';
import { foldName } from '../../domain/spelling.ts';
import { mentionable } from '../../ledger/addressing.ts';
import { everyInstance } from '../../store/commands.ts';
import { getInstances } from '../../store/instances.ts';
import { namesOfMembers } from '../../store/members.ts';
import { type Invocation, mistake } from './command.ts';

/** Some clients write a pill into the plain text as a Markdown link, and a person may paste its address. */
const PILL_LINK = /^(?:\[.*\]\()?https:\/\/matrix\.to\/#\/((?:@|%40)[^?)]+)/;

function nameIn(given: string): string {
  const link = PILL_LINK.exec(given.trim())?.[1];
  return unquoted(link === undefined ? given.replace(/[:,]\s*$/, '') : unescape(link)).replace(/^[@＠]/, '');
}

export interface NameReader {
  fits(given: string): boolean;
  /** Throws a mistake unless the name means exactly one. Two pills with the same name are taken in turn. */
  one(given: string): Instance;
}

type Candidate = Mentionable & { instance: Instance };

export async function nameReader(
  { as, channelId, pills }: Invocation,
  agentsOnly = true,
): Promise<NameReader> {
  const { db, names, by } = as('listInstances');
  const members = new Map((await namesOfMembers(db, channelId)).map((one) => [one.instance_id, one]));
  const known = new Map(
    [...(await everyInstance(db)), ...(await getInstances(db, [...members.keys()]))].map((one) => [
      one.instance_id,
      one,
    ]),
  );
  const candidates = [...known.values()]
    .filter(({ instance_id: id }) => !agentsOnly || isVirtual(id) || pills.includes(id))
    .map((instance): Candidate => {
      const member = members.get(instance.instance_id);
      return { ...mentionable(names, member ?? instance), instance };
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
      if (agentsOnly && !isVirtual(found.instanceId))
        throw mistake(`${names.shown(found.instanceId, found.name)} is no agent of this Commons.`);
      taken.add(found.instanceId);
      return found.instance;
    },
  };
}

export const named = async (invocation: Invocation, given: string, agentsOnly = true): Promise<Instance> =>
  (await nameReader(invocation, agentsOnly)).one(given);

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
