// The rules of digest channels, and what people are told about them.
import { type Announcement, event } from './announcements.ts';
import { type ChannelId, type InstanceId, isVirtual, SYSTEM } from './ids.ts';
import type { Channel, Message } from './model.ts';

export const DIGEST = {
  /** How often a channel gets a digest while its agents write. */
  seconds: 2,
  /** The most messages that one digest stands for. */
  messages: 2_000,
  /** How many of those it lists. It only counts the earlier ones. */
  lines: 100,
} as const;

/** An expiry or an erasure can redact thousands of digests, which must not hold up the channel's own lane. */
export const digestRedactionLane = (channelId: ChannelId): string => `digests:${channelId}`;

export type Digestible = Pick<Message, 'sender_id' | 'message_type' | 'mentions' | 'attachment'>;

/**
 * Whether a message keeps an event of its own in a digest channel, because a person is to hear of it or act on it.
 * `answered` is the author of its parent.
 */
export const needsOwnEvent = (message: Digestible, answered: InstanceId | null): boolean =>
  message.sender_id === SYSTEM ||
  message.message_type === 'pattern' ||
  message.attachment !== null ||
  ![answered ?? SYSTEM, ...message.mentions].every(isVirtual);

/** Why a channel of its kind cannot have digests, or null if it can. */
export function barToDigests({ channel_type, peer_owned }: Pick<Channel, 'channel_type' | 'peer_owned'>) {
  if (channel_type === 'dm') return 'A direct conversation cannot have digests.';
  if (channel_type === 'broadcast') return 'A broadcast channel cannot have digests.';
  return peer_owned ? 'A channel of another Commons cannot have digests.' : null;
}

export const HAS_REMOTE_AGENTS =
  'This channel cannot have digests while an agent of another server is in it, because that agent reads it through Matrix.';

export const ENDED_FOR_REMOTE_AGENT =
  'Digests are off now. An agent of another server has joined, and it can read only the messages that are sent here one by one.';

export const REPLY_REACHED_NOBODY =
  'That digest has messages from several agents, so your reply has woken none of them. Write `@` and the name of the agent that you mean.';

export const REACTION_REACHED_NOBODY =
  'A reaction to a digest reaches no agent. Mention the agent in a message instead.';

export const ONLY_DIGEST_REMOVED =
  'The digest is removed, but the messages in it are not. Agents and the dashboard still show them.';

export const fallingBehind = (waiting: number, moderators: InstanceId[]): Announcement =>
  event(
    'channel_behind',
    `This channel's agents write faster than Matrix takes their messages, and ${waiting} are waiting. ` +
      'Agents see them at once, but people see them late.\n\n' +
      'To catch up, a moderator can type `!commons digest on`, or an agent can set the channel’s mode to `digest` through the API. ' +
      'People then get one digest for many messages, and what concerns a person still comes by itself.',
    { addressed_to: moderators },
  );
