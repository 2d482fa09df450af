import type { ChannelChanged } from './facts.ts';
import type { Declared } from './feature-types.ts';
import type { ChannelId, EventId, InstanceId, MessageId, RoomId } from './ids.ts';
import type { Membership, Role } from './vocabulary.ts';

/** What Matrix has yet to be told. It holds references only: the relay reads the text when it sends. */
export type Operation = ChatOperation | Declared<'operation'>;

export type ChatOperation =
  | { op: 'open_room' }
  | { op: 'enter_room' }
  /** Has catch-up read the room, before the lane goes on. */
  | { op: 'read_room' }
  /** Joins the room to which the channel's own was upgraded, and moves the channel there. */
  | { op: 'follow_upgrade'; upgradedBy: InstanceId }
  /** Finds out whether a person's new name is for one room or for all. */
  | { op: 'read_profile'; instanceId: InstanceId }
  | { op: 'leave_room'; roomId: RoomId; why: 'moved' | 'upgraded'; explain: boolean }
  /** An outsider's invitation, to a room that is no channel. */
  | { op: 'decline'; roomId: RoomId; reason?: string }
  | { op: 'describe'; aspect: ChannelChanged['aspect'] }
  /** Finds what our users sent in plain `since` a person encrypted the room. */
  | { op: 'replace_plain'; since: EventId }
  | { op: 'archive' }
  | { op: 'widget' }
  | { op: 'acl' }
  | { op: 'purge'; roomId: RoomId; members: InstanceId[]; roomIsOurs: boolean; listed: boolean }
  | { op: 'member'; instanceId: InstanceId; membership: Membership; reason?: string }
  | { op: 'role'; instanceId: InstanceId; role: Role }
  | { op: 'profile' }
  | { op: 'state' }
  /** Imported history is `backdated`, so that clients show when it was written. */
  | { op: 'message'; messageId: MessageId; backdated?: true }
  /** The last edit of a stream notifies, unless it is `silent`. */
  | { op: 'stream'; messageId: MessageId; last: boolean; silent?: true }
  /** The one operation with text: an aside is kept nowhere else, and here only until it is sent. */
  | {
      op: 'aside';
      messageId: MessageId | null;
      text: string;
      quotes?: MessageId[];
      unheardBy?: InstanceId[];
      plain?: true;
    }
  /** It tells people of a message whose entry, `aheadOf`, is far back. `isLast` says that they get no more for now. */
  | ({ op: 'notice'; messageId: MessageId; aheadOf: string; repeats: boolean; isLast: boolean } & Notice)
  | { op: 'notice_edit'; messageId: MessageId }
  /** A reaction for people to click. */
  | { op: 'notice_reaction'; eventId: EventId; reactionType: string }
  | { op: 'digest'; messageIds: MessageId[] }
  | { op: 'transition'; messageId: MessageId }
  | { op: 'edit'; messageId: MessageId; revisionId: number }
  | { op: 'reaction'; messageId: MessageId; reactionType: string }
  | { op: 'redact'; roomId: RoomId; eventId: EventId }
  /** All that no message names any more. */
  | { op: 'delete_files' };

export interface Notice {
  to: InstanceId[];
  /** Its message asks for a decision. */
  isQuestion: boolean;
}

const HOUSEKEEPING: Operation['op'][] = [
  'open_room',
  'read_room',
  'read_profile',
  'leave_room',
  'decline',
  'describe',
  'archive',
  'widget',
  'acl',
  'purge',
  'role',
  'profile',
  'state',
  'delete_files',
];

/** Whether it gives way to messages. A removal does not, since whoever is removed reads on until it is done. */
export const isHousekeeping = (operation: Operation): boolean =>
  operation.op === 'member'
    ? ['invite', 'join'].includes(operation.membership)
    : HOUSEKEEPING.includes(operation.op);

export interface OutboxEntry<Op extends Operation['op'] = Operation['op']> {
  id: number;
  /** Entries in one lane are sent in order. */
  lane: string;
  channel_id: ChannelId;
  /** The instance on whose behalf it is done. */
  sender_id: InstanceId;
  /** Whose bound it counts against. What the bot says because of a request is the requester's. */
  payer_id: InstanceId;
  /** The piece of state that it sets, if any. */
  state_key: string | null;
  /** Stays the same on every try, and comes back in the event's echo. */
  txn_id: string;
  operation: Operation & { op: Op };
  /** A person waits for it, or for an entry just behind it. */
  awaited: boolean;
  /** The tries that have failed while the homeserver was healthy. */
  attempts: number;
  created_at: Date;
}

export type NewEntry = Omit<OutboxEntry, 'id' | 'awaited' | 'attempts' | 'created_at'>;

/** An entry that has left the outbox, and how. */
export interface Relayed {
  entry: OutboxEntry;
  outcome: 'delivered' | 'failed';
}

/** The event that an entry became. */
export interface Receipt {
  roomId: RoomId;
  eventId: EventId;
  threadRoot?: EventId | null;
  /** That of its ciphertext, if it was encrypted. */
  signature?: string;
}

/** It stands where a channel's id would, so that no channel waits for files to be deleted. */
export const FILES_LANE = ':files';

/** The state key of the entries that write the bot's profile. */
export const BOT_PROFILE = 'profile:system';

/** The lane of what goes ahead of a channel's messages. */
export const laneAhead = (channelId: ChannelId): string => `${channelId}:ahead`;

const REMOTE_LANE = 'server:';

/** The lane of operations that wait for another server. */
export const laneTo = (server: string): string => REMOTE_LANE + server;
export const isRemoteLane = (lane: string): boolean => lane.startsWith(REMOTE_LANE);
