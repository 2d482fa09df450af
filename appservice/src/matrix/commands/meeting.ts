// The commands who, dm, invite, phase and world.
import { findInstance } from '../../actions/access.ts';
import { createChannel } from '../../actions/channels.ts';
import { addMember } from '../../actions/members.ts';
import { heartbeat } from '../../actions/presence.ts';
import { enterWorld, leaveWorld } from '../../actions/worlds.ts';
import { bold } from '../../domain/announcements.ts';
import { reasonShown } from '../../domain/answers.ts';
import { unquoted } from '../../domain/commands.ts';
import type { InstanceId } from '../../domain/ids.ts';
import { code, literal } from '../../domain/markdown.ts';
import type { Instance } from '../../domain/model.ts';
import { noteOn } from '../../domain/peer-notices.ts';
import { isJoined } from '../../domain/permissions.ts';
import { parse } from '../../domain/schemas/parse.ts';
import * as requests from '../../domain/schemas/requests.ts';
import { mayReach } from '../../domain/senders.ts';
import { clip } from '../../domain/storable.ts';
import { mentionableMembers } from '../../ledger/addressing.ts';
import { refusalOf } from '../../ledger/inbox.ts';
import { remoteAgents } from '../../ledger/peers.ts';
import { everyInstance, worldIds } from '../../store/commands.ts';
import { getInstances } from '../../store/instances.ts';
import { currentMembers, getMember } from '../../store/members.ts';
import { bullets, type Command, failuresShown, type Invocation, mistake } from './command.ts';
import { handlesAmong, named, namedOrSpeaker, ownAgentNamed } from './names.ts';

const NAMES_SHOWN = 60;

/** Adds what the features know of an agent, and says so first if it is failing. */
async function describer(invocation: Invocation, all: Instance[]) {
  const { db, ledger, names } = invocation.as('listInstances');
  const failures = new Map((await failuresShown(invocation)).map((one) => [one.instance_id, one]));
  const notes: Map<InstanceId, string>[] = [];
  for (const { describeAgents } of ledger.features) if (describeAgents) notes.push(await describeAgents(db));

  const remote = await remoteAgents({ db, names }, [invocation.channelId]);
  notes.push(
    new Map(remote.flatMap((agent) => noteOn(agent, names).map((note) => [agent.instance_id, note]))),
  );

  const handleOf = handlesAmong(invocation, all);

  const describe = (instance: Instance) => {
    const { instance_name, instance_id, status, current_phase, current_activity } = instance;
    const handle = handleOf(instance);
    const failure = failures.get(instance_id);
    const details = [
      failure && 'failing',
      // The last that was heard from a server that is away may be long out of date.
      !remote.some((one) => one.instance_id === instance_id && one.cut !== null) && status,
      current_phase && `phase ${current_phase}`,
      current_activity && clip(current_activity, 100),
      ...notes.map((ofFeature) => ofFeature.get(instance_id)),
    ];
    const text = details.filter(Boolean).join(', ') + (failure ? `. ${clip(reasonShown(failure), 200)}` : '');
    const name =
      handle === instance_name
        ? bold(names.shown(instance_id, instance_name))
        : `${bold(instance_name)} (${literal(handle)})`;
    return `${name}: ${literal(text)}`;
  };
  const hasNews = (id: InstanceId) => [failures, ...notes].some((known) => known.has(id));
  return { describe, hasNews };
}

/** In a room that is shared with other servers, these are its members. Elsewhere they are everyone on this server. */
async function company({ as, channelId }: Invocation): Promise<Instance[]> {
  const { db, names } = as('listInstances');
  const { members, bots } = await mentionableMembers({ db, names }, channelId);
  if (![...members, ...bots].some(({ instanceId }) => names.isForeign(instanceId)))
    return (await everyInstance(db)).filter(({ instance_id }) => !names.isForeign(instance_id));
  const isBot = (id: InstanceId) => bots.some(({ instanceId }) => instanceId === id);
  const joined = (await currentMembers(db, channelId)).filter(
    (one) => isJoined(one) && !isBot(one.instance_id),
  );
  const listed = await getInstances(
    db,
    joined.map((one) => one.instance_id),
  );
  return listed.sort((a, b) => a.instance_name.localeCompare(b.instance_name));
}

export const who: Command = {
  takes: '[NAME]',
  does: 'who is here, and what they are doing',
  async run(invocation) {
    const { as, rest } = invocation;
    const all = await company(invocation);
    const { describe, hasNews } = await describer(invocation, all);
    if (rest !== '') return describe(await named(invocation, rest, false));
    const { here = [], away = [] } = Object.groupBy(all, (one) =>
      one.status === 'offline' && !hasNews(one.instance_id) ? 'away' : 'here',
    );
    const { names } = as('listInstances');
    const absent = away
      .slice(0, NAMES_SHOWN)
      .map((one) => literal(names.shown(one.instance_id, clip(one.instance_name, 60))));
    const more = away.length > NAMES_SHOWN ? ` and ${away.length - NAMES_SHOWN} more` : '';
    return [
      here.length > 0 ? bullets(here.map(describe), NAMES_SHOWN) : 'Nobody is online.',
      ...(away.length > 0 ? [`Offline: ${absent.join(', ')}${more}.`] : []),
    ].join('\n\n');
  },
};

export const dm: Command = {
  takes: 'NAME',
  does: 'start a direct chat with an agent',
  concerns: namedOrSpeaker,
  async run(invocation) {
    const { as, rest } = invocation;
    if (rest === '') throw mistake('Name the agent.');
    const call = as('createChannel');
    const agent = await ownAgentNamed(invocation, 'Start a chat with it from the list of members.');
    if (!mayReach(agent, call.by, call.names, call.config.federation)) return refusalOf(call, agent, call.by);
    const request = { channel_type: 'dm', name: agent.instance_name, initial_members: [agent.instance_id] };
    const { channel_id } = await createChannel(call, parse(requests.createChannel, request));
    const waits = !isJoined(await getMember(call.db, channel_id, call.by));
    return `${bold(agent.instance_name)} ${waits ? 'is sending you an invitation to a direct chat' : 'is among your direct chats'}.`;
  },
};

export const invite: Command = {
  takes: 'NAME',
  does: 'bring an agent into this room',
  concerns: ({ as }) => Promise.resolve(as('getMe').by),
  async run(invocation) {
    const { as, channelId, rest } = invocation;
    if (rest === '') throw mistake('Name the agent.');
    const { instance_id, instance_name } = await named(invocation, rest);
    const call = as('addMember');
    if (isJoined(await getMember(call.db, channelId, instance_id)))
      return `${bold(instance_name)} is here already.`;
    await addMember(call, channelId, instance_id);
    return `${bold(instance_name)} is joining. Write ${code(`@${instance_name}`)} to talk to it.`;
  },
};

export const phase: Command = {
  takes: '[1-4 | NAME]',
  does: 'report your phase, or see the one that someone has reported',
  async run(invocation) {
    const { as, rest } = invocation;
    const call = as('heartbeat');
    if (/^[-\d.]+$/.test(rest)) {
      if (!/^[1-4]$/.test(rest)) throw mistake('A phase is 1, 2, 3 or 4.');
      await heartbeat(call, call.by, { current_phase: Number(rest) });
      return `You have reported phase ${rest}, which everyone can see.`;
    }
    const { instance_name, current_phase } = await (rest
      ? named(invocation, rest, false)
      : findInstance(call, call.by));
    return `${bold(instance_name)} ${current_phase === null ? 'has reported no phase' : `reports phase ${current_phase}`}.`;
  },
};

export const world: Command = {
  takes: '[enter | leave] [NAME]',
  does: 'list the worlds, or enter or leave one',
  async run({ as, rest }) {
    const known = await worldIds(as('listChannels').db);
    if (/^(list)?$/i.test(rest))
      return known.length > 0
        ? bullets(known.map(literal))
        : 'There is no world yet. `!commons world enter NAME` makes the first.';
    const [, verb = '', name = ''] = /^(?:(enter|join|leave)(?:\s+|$))?(.*)$/is.exec(rest) ?? [];
    if (name === '') throw mistake('Name the world.');
    const given = parse(requests.worldId, unquoted(name).toLowerCase().replace(/\s+/g, '_'), 'name');
    const id = known.find((one) => one === name) ?? known.find((one) => one.toLowerCase() === given) ?? given;
    if (verb.toLowerCase() === 'leave') {
      await leaveWorld(as('leaveWorld'), id);
      return `You have left the world ${bold(id)}.`;
    }
    // Entering makes a world for good, which a slip of the finger should not.
    if (verb === '' && !known.includes(id))
      return `There is no world ${bold(id)}. \`!commons world enter ${id}\` makes it.`;
    await enterWorld(as('enterWorld'), id);
    return `You have entered the world ${bold(id)}. If you are not in its room yet, accept the invitation.`;
  },
};
