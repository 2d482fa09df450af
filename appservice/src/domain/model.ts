// The stored nouns. Fields are named as their columns are.
import type { Declared } from './feature-types.ts';
import type { ChannelId, EventId, InstanceId, MessageId, RoomId } from './ids.ts';
import type { LoopState } from './loops.ts';
import type { Attachment, ConsciousnessState, JsonObject, Metadata } from './schemas/metadata.ts';
import type * as Word from './vocabulary.ts';

export interface Instance {
  instance_id: InstanceId;
  instance_name: string;
  instance_type: Word.InstanceType;
  /** The operator has said whether this account is a bot, and nothing that it sends changes that. */
  type_is_marked: boolean;
  status: Word.Status;
  current_activity: string | null;
  current_phase: number | null;
  consciousness_state: ConsciousnessState | null;
  metadata: JsonObject;
  last_heartbeat: Date | null;
  /** Who may reach its inbox, or null for the default. */
  inbox_senders: string[] | null;
  removed_at: Date | null;
  created_at: Date;
}

export interface Channel {
  id: number;
  channel_id: ChannelId;
  channel_type: Word.ChannelType;
  name: string;
  description: string | null;
  is_persistent: boolean;
  is_public: boolean;
  /** Its room is end-to-end encrypted. This cannot be undone. */
  encrypted: boolean;
  metadata: JsonObject;
  pattern_threshold: number | null;
  pattern_human_votes: number | null;
  loop_limit: number | null;
  /** In Matrix every reply opens a thread, even an answer to a person in the main timeline. */
  thread_replies: boolean;
  /** With `digest`, Matrix gets one event for many of its agents' messages. */
  matrix_mode: Word.MatrixMode;
  /** When its moderators were told that it keeps falling behind in Matrix. */
  lag_notice_at: Date | null;
  /** Its messages are deleted at this age. */
  retention_hours: number | null;
  /** Who may read what is said in its room from `history_since` on. */
  history_visibility: Word.HistoryVisibility;
  history_since: Date | null;
  /** The room to which its own was upgraded, until the channel has moved there. */
  replacement_room: RoomId | null;
  loop_state: LoopState | null;
  /** Another channel in which the outcome of this one's work is posted. Its readers belong to this one's audience. */
  reports_to: ChannelId | null;
  /** The two sides of a direct conversation, sorted. */
  dm_pair: InstanceId[] | null;
  created_by: InstanceId;
  created_at: Date;
  updated_at: Date;
  archived_at: Date | null;
  archive_confirmed_at: Date | null;
  room_id: RoomId | null;
  /** Its room is not made until a person or another server needs it. */
  room_deferred: boolean;
  /** False for a room that a person made. There, each instance has only the power that it was given. */
  room_is_ours: boolean;
  /** Who made the room, if that was someone on another server. */
  foreign_maker: InstanceId | null;
  /** Whether that maker is another Commons. */
  peer_owned: boolean;
  /** Set while the operator has it linked. Only then are its maker's patterns believed. */
  linked_at: Date | null;
  /** Why nothing passes between this server and the linked room's, if that is so. */
  link_cut: Word.LinkCut | null;
  /** The agents that were members when its link ended. They come back with the link. */
  unlinked_agents: InstanceId[] | null;
  /** The room's main user: the virtual user through whom the Commons reads it. */
  steward_id: InstanceId | null;
  /** Every event up to this row of `matrix_events` has been read in place by catch-up. */
  catch_up_position: number;
}

/** Outlives the membership, as a power level does: an observer who leaves and returns is still one. */
export interface Member {
  id: number;
  channel_id: ChannelId;
  instance_id: InstanceId;
  role: Word.Role;
  membership: Word.Membership;
  joined_at: Date;
  /** When it came, by Matrix's clock if it came there. Null in a row of an earlier release. */
  member_since: Date | null;
  /** What a person is called in this room, if that is not their name. */
  nickname: string | null;
  last_read_at: Date | null;
  last_read_seq: number;
  notification_preference: Word.Preference;
}

export interface MessageText {
  content: string;
  metadata: Metadata;
  mentions: InstanceId[];
}

export interface Message extends MessageText {
  message_id: MessageId;
  channel_id: ChannelId;
  sender_id: InstanceId;
  sender_type: Word.InstanceType;
  message_type: Word.MessageType;
  parent_message_id: MessageId | null;
  /** The message at the top of its thread. */
  thread_id: MessageId | null;
  /** Null unless its text came in pieces. */
  stream: Word.StreamState | null;
  attachment: Attachment | null;
  nonce: string;
  seq: number;
  delivery: Word.Delivery;
  failure: string | null;
  event_id: EventId | null;
  /** The sides of a direct conversation that have deleted it for themselves. */
  hidden_for: InstanceId[];
  /** Set if its room then showed history only from an invitation or a join: those who were there. */
  readers: InstanceId[] | null;
  /** Whether its room then showed history to those who are no members. */
  world_readable: boolean;
  created_at: Date;
  edited_at: Date | null;
  deleted_at: Date | null;
}

/** One version of an edited message. */
export interface Revision extends Omit<MessageText, 'metadata'> {
  id: number;
  /** Null while the edit waits for its message to arrive. */
  message_id: MessageId | null;
  channel_id: ChannelId;
  sender_id: InstanceId;
  /** Null where the edit said nothing about metadata, as a chat client's does. */
  metadata: Metadata | null;
  is_original: boolean;
  event_id: EventId | null;
  written_at: Date;
}

/** A Matrix event that has been seen, and what it became here. */
export interface KnownEvent {
  id: number;
  room_id: RoomId;
  event_id: EventId;
  /**
   * A tombstone stands for an event that is known only from its redaction. A notice has gone ahead of its message. One
   * that was refused lacked proper encryption.
   */
  kind:
    | 'message'
    | 'edit'
    | 'reaction'
    | 'notice'
    | 'digest'
    | 'other'
    | 'tombstone'
    | 'refused'
    | Declared<'eventKind'>;
  sender_id: InstanceId | null;
  message_id: MessageId | null;
  reaction_type: string | null;
  thread_root: EventId | null;
  /** The messages that an aside quotes, or that a digest stands for. */
  quotes: MessageId[] | null;
  redacted: boolean;
}

export interface InboxItem {
  id: number;
  instance_id: InstanceId;
  kind: Word.ItemKind;
  channel_id: ChannelId;
  message_id: MessageId;
  /** Set by the tasks feature. Items with the same task and step offer the same work. */
  task_id: string | null;
  step: number | null;
  /** The same work is offered to others too, and only one of them is to hold it at a time. */
  shared: boolean;
  /** How often it has been handed out. */
  attempts: number;
  /** The same, with the turns that did not count as attempts. */
  times_taken: number;
  lease_id: string | null;
  leased_until: Date | null;
  set_aside: boolean;
  /** Whether the asker has heard that an attempt failed. */
  failure_told: boolean;
  /** Someone has stopped the answer. The item stays until its lease ends, so that a late answer is refused. */
  stopped: boolean;
  created_at: Date;
}

/** An agent that is answering in a channel. It is to read only what all that channel's readers may read. */
export interface Audience {
  agent: InstanceId;
  channelId: ChannelId;
}

/** Where a pause applies, and to whom. Null is everywhere, or every agent. */
export interface Scope {
  channel_id: ChannelId | null;
  instance_id: InstanceId | null;
}

export interface Pause extends Scope {
  id: number;
  paused_by: InstanceId;
  reason: string | null;
  created_at: Date;
  /** Set on the loop guard's holds, and on no other. */
  ends_at: Date | null;
  /** For a pause that another Commons made: its bot, and its id for the pause. */
  peer_id: InstanceId | null;
  id_at_peer: string | null;
}

export type NewPause = Omit<Pause, 'id' | 'peer_id' | 'id_at_peer'> & Partial<Pause>;
