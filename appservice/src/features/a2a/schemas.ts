import { z } from 'zod';
import type { ChannelId, InstanceId, MessageId } from '../../domain/ids.ts';
import type { Message } from '../../domain/model.ts';
import { text } from '../../domain/schemas/metadata.ts';
import { time } from '../../domain/schemas/views.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    a2a: {
      action: 'listExposed' | 'getExposure' | 'setExposure' | 'callA2a' | 'cancelA2aTask';
      table: 'a2a_agents' | 'a2a_tasks' | 'a2a_messages';
    };
  }
}

export const A2A_LIMITS = {
  /** Files travel inside the request, as Base64. */
  requestBytes: 16 * 1024 * 1024,
  parts: 100,
  files: 10,
  /** A task's answer holds its files up to this many bytes in all. The rest are given by address. */
  inlineBytes: 4 * 1024 * 1024,
  pageSize: 100,
} as const;

export const setExposure = z.object({
  exposed: z.boolean().describe('Whether it has a card and takes A2A calls.'),
  description: text(2000)
    .nullish()
    .describe('What its card says of it. Anyone can read the card. Null removes the description.'),
});
export type SetExposure = z.infer<typeof setExposure>;

export const exposure = z
  .object({
    instance_id: z.string(),
    exposed: z.boolean(),
    description: z.string().nullable(),
    card_url: z.string().nullable().describe('Null unless it is exposed.'),
  })
  .meta({ id: 'A2aExposure', description: 'Whether an agent can be called over A2A.' });
export type ExposureView = z.infer<typeof exposure>;

export interface Exposure {
  instance_id: InstanceId;
  exposed: boolean;
  description: string | null;
  /** Who wrote `description`, and when. */
  written_by: InstanceId | null;
  written_at: Date | null;
}

export type Outcome = 'completed' | 'input_required' | 'failed' | 'canceled';
export type State = Outcome | 'submitted' | 'working';

export interface Parties {
  caller_id: InstanceId;
  agent_id: InstanceId;
}

export interface TaskRow extends Parties {
  id: number;
  /** The id of the message that began it. */
  task_id: MessageId;
  channel_id: ChannelId;
  context_hash: string;
  /** The caller's latest message, which is the one in the agent's inbox. */
  question_id: MessageId;
  /** Null while the agent has the turn. */
  outcome: Outcome | null;
  updated_at: Date;
}

export type TaskInState = TaskRow & { state: State };

/** The ids that a caller chooses are its own text, so they stay in its message, under the metadata's key `a2a`. */
const callerIds = z.object({
  context_id: z.string(),
  message_id: z.string(),
  /** It carries one of several files, and the message that asks comes after it. */
  continues: z.boolean().optional(),
});

export const callerIdsOf = ({ metadata }: Pick<Message, 'metadata'>) =>
  callerIds.safeParse(metadata.a2a).data;

/** The client marks a note of progress as silent. */
export const isNote = ({ metadata, attachment }: Message): boolean => metadata.silent === true && !attachment;

export const exportedDescription = z.object({
  instance_id: z.string(),
  description: z.string(),
  written_at: time,
});

export const exportedTask = z.object({
  task_id: z.string(),
  agent_id: z.string(),
  outcome: z.string().nullable(),
  updated_at: time,
});
