// Other Commons that share a room with this one.
import { type InstanceId, isVirtual, type MatrixId, serverOf } from './ids.ts';
import type { Instance, Pause } from './model.ts';
import type { LinkCut } from './vocabulary.ts';

/** Every Commons that writes a profile obeys shared pauses, and answers the commands that concern it. */
export const CORE_ABILITIES = ['pauses', 'commands'];

/** What a Commons says of itself in one room. It is its bot's state there, so no two Commons ever write the same state. */
export interface PeerProfile {
  abilities: string[];
  /** `closed_to` lists the servers in the room from which nobody reaches that agent's inbox. */
  agents: { user_id: MatrixId; capabilities: string[]; closed_to: string[] }[];
  /** The pauses of this channel that were made there. With no user, a pause is of all agents. */
  pauses: { id: string; user_id: MatrixId | null; paused_by: MatrixId }[];
  /** The pauses of other Commons that were ended there, for as long as those still list them. */
  resumed: { bot: MatrixId; id: string }[];
}

export interface RemoteAgent extends Instance {
  capabilities: string[];
  /** Those of its Commons. There are none if that runs release 0.1.0, or if the agent is an ordinary Matrix bot. */
  abilities: string[];
  /** Nobody on this server reaches its inbox. */
  refuses_us: boolean;
  /** Why nothing passes between this server and its own, if that is so. */
  cut: LinkCut | null;
}

export const localpartOf = (user: MatrixId): string => user.slice(1, user.indexOf(':'));

/** Whether a user is in the namespace of the Commons with this bot. */
export const speaksFor = (bot: MatrixId, user: MatrixId): boolean =>
  serverOf(bot) === serverOf(user) && localpartOf(user).startsWith(`${localpartOf(bot)}_`);

/** The Commons that a user belongs to. One prefix can begin with another, so the longest wins. */
export const homeAmong = <Peer extends { bot_id: InstanceId }>(
  peers: readonly Peer[],
  user: InstanceId,
): Peer | undefined =>
  isVirtual(user)
    ? undefined
    : peers
        .filter(({ bot_id }) => speaksFor(String(bot_id), String(user)))
        .sort((a, b) => b.bot_id.length - a.bot_id.length)[0];

/** The time is part of it, because a restored database gives out the same numbers again. */
export const sharedIdOf = ({ id, created_at }: Pause): string => `${created_at.getTime()}.${id}`;

/** What an instance's metadata says that it can do. */
export function capabilitiesOf({ metadata: { capabilities } }: Pick<Instance, 'metadata'>): string[] {
  return [capabilities].flat().filter((one) => typeof one === 'string');
}

export interface Unstopped {
  agent: RemoteAgent;
  /** An agent whose server is `away` stops when the pause gets there. The others never do. */
  reason: 'unsupported' | 'no_say' | 'away';
}
