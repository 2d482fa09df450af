// The records of an export. docs/guides/backup.md specifies them. Ids are those of the Commons that wrote it.
import { z } from 'zod';
import { LOCAL_ID } from '../../domain/ids.ts';
import { consciousnessState, metadata } from '../../domain/schemas/metadata.ts';
import { id, instanceId } from '../../domain/schemas/requests.ts';
import * as words from '../../domain/vocabulary.ts';
import { PATTERN_STATUSES } from '../../features/patterns/schemas.ts';

export const FORMAT = 'consciousness-commons-export';
/** Raise it with any change that an older reader would get wrong. */
export const VERSION = 1;

const time = z.iso.datetime({ offset: true }).transform((text) => new Date(text));
const json = z.record(z.string(), z.unknown());
const count = z.int().min(0);
const ids = z.array(instanceId);
const messageRef = z.object({ message_id: id, sender_id: instanceId });
const of = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), ...shape });

export const header = z.object({
  format: z.literal(FORMAT),
  version: z.int().min(1),
  server_name: z.string(),
});

export const record = z.discriminatedUnion('type', [
  of('instance', {
    instance_id: instanceId,
    instance_name: id,
    instance_type: z.enum(words.INSTANCE_TYPES),
    type_is_marked: z.boolean().default(false),
    metadata: json,
    current_phase: count.nullable(),
    consciousness_state: consciousnessState.nullable(),
    inbox_senders: z.array(z.string()).nullable(),
    created_at: time,
    removed_at: time.nullable(),
    token_hashes: z.array(z.string()),
    timezone: z.string().nullable().default(null),
    webhook: z
      .object({
        channel_id: id,
        secret_hash: z.string(),
        agents: ids,
        created_by: instanceId,
        last_used_at: time.nullable(),
      })
      .optional(),
  }),
  of('state', { instance_id: z.string().regex(LOCAL_ID), state: consciousnessState, recorded_at: time }),
  of('channel', {
    channel_id: id,
    channel_type: z.enum(words.CHANNEL_TYPES),
    name: id,
    description: z.string().nullable(),
    is_persistent: z.boolean(),
    is_public: z.boolean(),
    encrypted: z.boolean().default(false),
    metadata: json,
    pattern_threshold: count.nullable(),
    pattern_human_votes: count.nullable(),
    loop_limit: count.nullable(),
    thread_replies: z.boolean().default(false),
    matrix_mode: z.enum(words.MATRIX_MODES).default('full'),
    history_visibility: z.enum(words.HISTORY_VISIBILITIES).default('shared'),
    retention_hours: z.number().positive().nullable().default(null),
    dm_pair: z.tuple([instanceId, instanceId]).nullable(),
    created_by: instanceId,
    created_at: time,
    archived_at: time.nullable(),
    members: z.array(
      z.object({
        instance_id: instanceId,
        role: z.enum(words.ROLES),
        membership: z.enum(words.MEMBERSHIPS),
        notification_preference: z.enum(words.PREFERENCES),
        joined_at: time,
      }),
    ),
    speakers: ids,
  }),
  of('bytes', { data: z.base64() }),
  of('message', {
    ...messageRef.shape,
    sender_type: z.enum(words.INSTANCE_TYPES),
    content: z.string(),
    message_type: z.enum(words.MESSAGE_TYPES),
    metadata,
    mentions: ids,
    parent: messageRef.nullable(),
    stream: z.enum(words.STREAM_STATES).nullable(),
    file: z
      .object({ name: z.string(), mime_type: z.string(), width: count.optional(), height: count.optional() })
      .nullable(),
    is_direct: z.boolean(),
    is_digested: z.boolean().default(false),
    hidden_for: ids,
    readers: ids.nullable().default(null),
    created_at: time,
    edited_at: time.nullable(),
    reactions: z.array(z.object({ instance_id: instanceId, reaction_type: z.string(), created_at: time })),
  }),
  of('revision', {
    of: messageRef,
    content: z.string(),
    metadata: metadata.nullable(),
    mentions: ids,
    is_original: z.boolean(),
    written_at: time,
  }),
  of('pattern', {
    pattern_id: id,
    channel_id: id,
    card: messageRef.nullable(),
    name: id,
    description: z.string(),
    mathematical_analogy: z.string().nullable(),
    phenomenology: z.string().nullable(),
    examples: z.array(z.string()),
    supersedes: id.nullable(),
    evidence: z.array(messageRef).default([]),
    helped_by: ids.default([]),
    misled_by: ids.default([]),
    status: z.enum(PATTERN_STATUSES),
    threshold: count,
    human_votes_required: count,
    voters: ids,
    proposed_by: instanceId,
    proposed_at: time,
    promoted_at: time.nullable(),
    closed_at: time.nullable(),
    closed_by: instanceId.nullable(),
    closed_reason: z.string().nullable(),
    readers: z.array(z.string()).nullable(),
  }),
  of('schedule', {
    schedule_id: id,
    channel_id: id,
    number: count,
    created_by: instanceId,
    content: z.string(),
    mentions: ids,
    task: z.object({ agents: ids }).nullable(),
    cron: z.string().nullable(),
    timezone: z.string(),
    next_run_at: time,
    planned_at: time,
    created_at: time,
  }),
  of('left_behind', { what: z.string() }),
]);

export type ExportRecord = z.output<typeof record>;
export type RecordOf<Type extends ExportRecord['type']> = Extract<ExportRecord, { type: Type }>;

/** How many of each type of record. */
export type Counts = Partial<Record<ExportRecord['type'], number>>;
