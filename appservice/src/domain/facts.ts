// What can happen. A request and a Matrix event both become one of these, and the ledger applies it.
import type { Declared } from './feature-types.ts';
import type { ChannelId, EventId, InstanceId, MessageId, RoomId } from './ids.ts';
import type { Channel } from './model.ts';
import type { PeerProfile } from './peers.ts';
import type { Attachment, ConsciousnessState, JsonObject, Metadata } from './schemas/metadata.ts';
import type { InstanceType, Membership, MessageType, Role } from './vocabulary.ts';

/** The API names a message by its id, and Matrix by one of its events. */
export type Target = { messageId: MessageId } | { eventId: EventId };

export interface InChannel {
  channelId: ChannelId;
  /** Who did it. */
  by: InstanceId;
}

/** A file in the media store that a message names. */
export interface NamedFile {
  mxc: string;
  /** True for an attachment and its thumbnail. A sticker or an inline image is only shown, and outlives the message. */
  attached: boolean;
}

export interface MessagePosted extends InChannel {
  kind: 'message_posted';
  /** Null from a client that knows nothing of the Commons. */
  nonce: string | null;
  /** Null for a message that begins here: the ledger gives it its time. */
  sentAt: number | null;
  content: string;
  messageType: MessageType;
  metadata: Metadata;
  /** Those whom the sender named outright. The ledger adds those named in the text. */
  mentions: InstanceId[];
  parent: Target | null;
  threadRoot: EventId | null;
  attachment: Attachment | null;
  /** All that its event names. If it is left out, that is the attachment alone. */
  files?: NamedFile[];
  /** Its sender's Commons has already read the text for mentions. */
  scanned?: boolean;
  /** A chat client's `m.notice`, which in Matrix is how a bot speaks. */
  automated?: boolean;
  /** It was typed in a thread in a chat client, with no Reply to one message there. */
  inThread?: boolean;
  /** More of its text is to come. */
  streamed?: boolean;
  /** It was sent while the channel's message before it was still on its way in. */
  concurrent?: boolean;
  /** It is a notice about its channel's backlog, and does not wait behind that. */
  goesAhead?: boolean;
}

export interface MessageEdited extends InChannel {
  kind: 'message_edited';
  target: Target;
  content: string;
  metadata: Metadata | null;
  mentions: InstanceId[];
  files?: NamedFile[];
  scanned?: boolean;
}

/** The halves of a reply and of an edit that wait for their target. They hold no text. */
export interface ReplyLinked extends InChannel {
  kind: 'reply_linked';
  messageId: MessageId;
  target: Target;
}

export interface RevisionLinked extends InChannel {
  kind: 'revision_linked';
  revisionId: number;
  target: Target;
}

export interface MessageDeleted extends InChannel {
  kind: 'message_deleted';
  messageId: MessageId;
}

export interface ReactionChanged extends InChannel {
  kind: 'reaction_added' | 'reaction_removed';
  target: Target;
  reactionType: string;
}

/** What a redaction takes away is known only from what its target became. */
export interface EventRedacted extends InChannel {
  kind: 'event_redacted';
  eventId: EventId;
}

export interface RoomMade extends InChannel {
  kind: 'room_made';
}

export type ChannelSettings = Pick<
  Channel,
  | 'name'
  | 'description'
  | 'is_public'
  | 'encrypted'
  | 'is_persistent'
  | 'metadata'
  | 'pattern_threshold'
  | 'pattern_human_votes'
  | 'loop_limit'
  | 'thread_replies'
  | 'matrix_mode'
  | 'retention_hours'
  | 'history_visibility'
>;

export interface ChannelCreated extends InChannel {
  kind: 'channel_created';
  settings: Pick<Channel, 'channel_type' | 'name'> &
    Partial<ChannelSettings & Pick<Channel, 'dm_pair' | 'room_deferred'>>;
}

export interface ChannelChanged extends InChannel {
  kind: 'channel_changed';
  /** Each aspect is one state event in Matrix. */
  aspect: 'name' | 'description' | 'visibility' | 'retention' | 'history' | 'encryption' | 'settings';
  change: Partial<ChannelSettings>;
}

export interface ChannelArchived extends InChannel {
  kind: 'channel_archived';
}

export interface RoomUpgraded extends InChannel {
  kind: 'room_upgraded';
  replacement: RoomId;
}

export interface MemberChanged extends InChannel {
  kind: 'member_changed';
  instanceId: InstanceId;
  membership: Membership;
  reason?: string;
  displayName?: string;
  /** What `by` says that it is. */
  senderType?: InstanceType;
}

export interface RoleChanged extends InChannel {
  kind: 'role_changed';
  instanceId: InstanceId;
  role: Role;
}

export interface ProfileChanged extends InChannel {
  kind: 'profile_changed';
  name: string;
  instanceType: InstanceType;
  metadata: JsonObject;
}

export interface StateReported extends InChannel {
  kind: 'state_reported';
  /** The message that reports it, if one does. */
  messageId?: MessageId;
  state: ConsciousnessState;
}

/** Another Commons describes itself in a room. */
export interface PeerProfiled extends InChannel {
  kind: 'peer_profiled';
  stateKey: string;
  profile: PeerProfile;
}

/** Another Commons says that a message did not reach the inboxes of these agents. */
export interface MessageUnheard extends InChannel {
  kind: 'message_unheard';
  messageId: MessageId;
  agents: InstanceId[];
}

/** Facts that say how something stands, so that a later one replaces an earlier one. */
export type StateFact =
  MemberChanged | RoleChanged | ChannelChanged | ProfileChanged | StateReported | RoomMade;

export type ChatFact =
  | StateFact
  | MessagePosted
  | MessageEdited
  | ReplyLinked
  | RevisionLinked
  | MessageDeleted
  | ReactionChanged
  | EventRedacted
  | ChannelCreated
  | ChannelArchived
  | RoomUpgraded
  | PeerProfiled
  | MessageUnheard;

/** A feature's fact that sets a piece of state names that piece in a field `stateKey`. */
export type Fact = ChatFact | Declared<'fact'>;

/** The Matrix event that a fact came from. */
export interface Source {
  roomId: RoomId;
  eventId: EventId;
  /** The sending server's clock, in milliseconds. */
  at: number;
}

/** Null for a fact that began here, and so has yet to reach Matrix. */
export type Origin = Source | null;

/** A person asks one of our users into a room that is no channel yet. */
export interface Invitation {
  eventId: EventId;
  roomId: RoomId;
  by: InstanceId;
  /** What `by` says that it is. */
  senderType?: InstanceType;
  invitee: InstanceId;
  /** The sending server's clock, in milliseconds. */
  at: number;
  /** The room that this one says it replaces. */
  predecessor: RoomId | null;
  roomName: string | null;
  direct: boolean;
  encrypted: boolean;
}

export const memberKey = (id: InstanceId): string => `member:${id}`;

/** Names the piece of a channel's state that a fact sets. Null for the facts that set none. */
export function stateKeyOf(fact: StateFact): string;
export function stateKeyOf(fact: Fact): string | null;
export function stateKeyOf(fact: Fact): string | null {
  if (fact.kind === 'member_changed') return memberKey(fact.instanceId);
  if (fact.kind === 'role_changed') return `role:${fact.instanceId}`;
  if (fact.kind === 'channel_changed') return fact.aspect;
  if (fact.kind === 'profile_changed') return `profile:${fact.by}`;
  if (fact.kind === 'state_reported') return `state:${fact.by}`;
  if (fact.kind === 'room_made') return fact.kind;
  return 'stateKey' in fact && typeof fact.stateKey === 'string' ? fact.stateKey : null;
}
