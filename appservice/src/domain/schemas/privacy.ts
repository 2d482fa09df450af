import { z } from 'zod';
import { attachment, consciousnessState, metadata } from './metadata.ts';
import { instance, pattern, time } from './views.ts';

export const encryption = z.object({
  key_id: z.string().nullable().describe('That of the key which this process encrypts with.'),
  keys: z.array(
    z.object({
      key_id: z.string().nullable().describe('Null for the records that are not encrypted.'),
      records: z.int(),
    }),
  ),
});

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
      attachment: attachment.nullable(),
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
  patterns: z.array(
    pattern.pick({
      pattern_id: true,
      channel_id: true,
      name: true,
      description: true,
      mathematical_analogy: true,
      phenomenology: true,
      examples: true,
      status: true,
      proposed_at: true,
    }),
  ),
  states: z.array(z.object({ state: consciousnessState, recorded_at: time })),
  tasks: z.array(z.object({ task_id: z.string(), channel_id, title: z.string(), created_at: time })),
  decisions: z.array(z.object({ approval_id: z.string(), status: z.string(), decided_at: time })),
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
export type PersonalData = z.infer<typeof personalData>;
