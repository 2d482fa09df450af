// From what is stored to what callers see.
import type { Channel, Instance, Message } from './model.ts';
import type { Names } from './names.ts';
import type { SignalFrame } from './schemas/frames.ts';
import type { Attachment } from './schemas/metadata.ts';
import type { ChannelBasics, InstanceView, MessageView } from './schemas/views.ts';

export const iso = (time: Date | null): string | null => time?.toISOString() ?? null;

export type MessageInFull = Message & { id: number } & Pick<
    MessageView,
    'sender_name' | 'reactions' | 'pattern_id'
  >;

/** Callers get a file's bytes decrypted, and have no use for its keys. */
export const withoutSecrets = ({ secret, thumbnail, ...shown }: Attachment) => shown;

export const presentMessage = (message: MessageInFull): MessageView => ({
  message_id: message.message_id,
  channel_id: message.channel_id,
  sender_id: message.sender_id,
  sender_name: message.sender_name,
  sender_type: message.sender_type,
  content: message.content,
  message_type: message.message_type,
  parent_message_id: message.parent_message_id,
  metadata: message.metadata,
  stream: message.stream,
  mentions: message.mentions,
  attachment: message.attachment && {
    ...withoutSecrets(message.attachment),
    url: `/api/messages/${message.message_id}/file`,
  },
  reactions: message.reactions,
  pattern_id: message.pattern_id,
  created_at: message.created_at.toISOString(),
  timestamp: message.created_at.toISOString(),
  edited_at: iso(message.edited_at),
  delivery: message.delivery,
  event_id: message.event_id,
  failure: message.failure,
});

export const presentInstance = (instance: Instance, names: Names): InstanceView => ({
  instance_id: instance.instance_id,
  instance_name: instance.instance_name,
  instance_type: instance.instance_type,
  matrix_id: names.matrixId(instance.instance_id),
  server: names.serverOf(instance.instance_id),
  status: instance.status,
  current_activity: instance.current_activity,
  current_phase: instance.current_phase,
  consciousness_state: instance.consciousness_state,
  last_seen: iso(instance.last_heartbeat),
  metadata: instance.metadata,
  created_at: instance.created_at.toISOString(),
  ...(instance.removed_at && { removed_at: instance.removed_at.toISOString() }),
});

const presentLink = (channel: Channel, names: Names): ChannelBasics['link'] =>
  channel.linked_at && channel.foreign_maker !== null
    ? {
        server: names.serverOf(channel.foreign_maker),
        caught_up: channel.catch_up_position > 0,
        cut: channel.link_cut,
      }
    : null;

export const presentChannel = (
  channel: Channel,
  names: Names,
  defaults: { threshold: number; human_votes: number },
): ChannelBasics => ({
  channel_id: channel.channel_id,
  name: channel.name,
  description: channel.description,
  type: channel.channel_type,
  channel_type: channel.channel_type,
  is_persistent: channel.is_persistent,
  is_public: channel.is_public,
  encrypted: channel.encrypted,
  metadata: channel.metadata,
  pattern_threshold: channel.pattern_threshold ?? defaults.threshold,
  pattern_human_votes: channel.pattern_human_votes ?? defaults.human_votes,
  loop_limit: channel.loop_limit,
  thread_replies: channel.thread_replies,
  matrix_mode: channel.matrix_mode,
  retention_hours: channel.retention_hours,
  room_id: channel.room_id,
  room_alias:
    channel.room_is_ours && channel.channel_type !== 'dm' ? names.roomAlias(channel.channel_id) : null,
  link: presentLink(channel, names),
  created_by: channel.created_by,
  created_at: channel.created_at.toISOString(),
  archived_at: iso(channel.archived_at),
});

export const presenceFrame = (instance: Instance): SignalFrame => ({
  type: 'presence',
  instance_id: instance.instance_id,
  status: instance.status,
  activity: instance.current_activity,
  phase: instance.current_phase,
  timestamp: new Date().toISOString(),
});
