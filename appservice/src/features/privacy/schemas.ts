import { z } from 'zod';
import { BROADCAST, type EventId, type InstanceId, NOTICES, type RoomId } from '../../domain/ids.ts';
import { consciousnessState, metadata, storedAttachment } from '../../domain/schemas/metadata.ts';
import { instance, time } from '../../domain/schemas/views.ts';

export const erasure = z
  .object({
    instance_id: z.string(),
    stage: z.enum(['mirror', 'matrix', 'done']).describe('Where things are being erased now.'),
    requested_at: time,
    finished_at: time.nullable(),
    redacted: z.int().describe('Events redacted in Matrix so far.'),
    kept: z
      .array(
        z.object({
          room_id: z.string(),
          events: z.int().nullable().describe('Null if the room could not be read.'),
        }),
      )
      .describe('The rooms in which Matrix keeps something, for want of power.'),
    files_kept: z
      .int()
      .nullable()
      .describe(
        "How many of their uploads the homeserver keeps, besides avatars: someone else's message names them, or " +
          'they may belong to a room outside the Commons. Null until it is done, for an account on another server, ' +
          'and without a working `homeserver.admin_token`, when no file is deleted.',
      ),
  })
  .meta({ id: 'Erasure' });

const [message_id, channel_id] = [z.string(), z.string()];

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    privacy: { action: 'exportData' | 'erase' | 'getErasure'; table: 'erasures' };
  }
}

/** The chat core's part of a data export. Other features add a section each. */
export const personalData = z.object({
  exported_at: time,
  instance,
  memberships: z.array(
    z.object({
      channel_id,
      role: z.string(),
      membership: z.string(),
      joined_at: time,
      last_read_at: time.nullable(),
      notification_preference: z.string(),
    }),
  ),
  messages: z.array(
    z.object({
      message_id,
      channel_id,
      parent_message_id: message_id.nullable(),
      message_type: z.string(),
      content: z.string(),
      metadata,
      attachment: storedAttachment.nullable(),
      event_id: z.string().nullable(),
      created_at: time,
      edited_at: time.nullable(),
    }),
  ),
  revisions: z.array(
    z.object({
      message_id: message_id.nullable(),
      content: z.string(),
      metadata: metadata.nullable(),
      written_at: time,
    }),
  ),
  reactions: z.array(z.object({ message_id, reaction_type: z.string(), created_at: time })),

  states: z.array(z.object({ state: consciousnessState, recorded_at: time })),

  pauses: z.array(
    z.object({
      channel_id: channel_id.nullable(),
      instance_id: z.string().nullable(),
      reason: z.string().nullable(),
      created_at: time,
    }),
  ),
  audit: z.array(
    z.object({ action: z.string(), subject: z.record(z.string(), z.string()), created_at: time }),
  ),
});

export type ErasureView = z.infer<typeof erasure>;

/** How far the reading of one room has got. */
export interface RoomProgress {
  from: string | null;
  /** Events that nobody could redact. */
  refused: number;
  /** The homeserver's admin API has been tried, and this is the reading that checks what it left. */
  forced: boolean;
  /** The redacted state events about them that no other redacted event has replaced. */
  redactedState?: EventId[];
}

export interface Erasure {
  instance_id: InstanceId;
  requested_at: Date;
  finished_at: Date | null;
  progress: {
    /** The names that they have gone by. Forgotten at the end. */
    names: string[];
    /** Their events up to this time are redacted. It is when the mirror was done, since some were on their way. */
    until: number;
    /** Those still to be read, or null until the mirror is done. */
    rooms: RoomId[] | null;
    room: RoomProgress;
    redacted: number;
    /** `events` is null for a room that cannot be read. */
    kept: { room_id: RoomId; events: number | null }[];
    /** Their uploads that stay, once it has finished. Null if they cannot be counted. */
    files_kept?: number | null;
  };
}

export const UNREAD_ROOM: RoomProgress = { from: null, refused: 0, forced: false };

/** The channels in which the bot's notices can name someone who is not a member. */
export const ABOUT_ANYONE = [BROADCAST, NOTICES];
