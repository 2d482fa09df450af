import { z } from 'zod';
import type { InstanceId, MessageId } from '../../domain/ids.ts';
import { time } from '../../domain/schemas/views.ts';
import type { ItemEnd, SkipReason } from '../../domain/vocabulary.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    trace: { action: 'traceMessage'; table: 'trace_records' };
  }
}

/** Why a message made no item for an instance, or how the item ended. */
export interface TraceRecord {
  message_id: MessageId;
  instance_id: InstanceId;
  outcome: SkipReason | ItemEnd;
  /** Null if there was no item. */
  item_id: number | null;
  was_taken: boolean;
  recorded_at: Date;
}

const STATES = [
  'stored',
  'writing',
  'pending',
  'delivered',
  'failed',
  'digested',
  'waiting',
  'taken',
  'answered',
  'finished',
  'held_back',
  'no_inbox',
  'unknown',
] as const;

const RULES = [
  'pause',
  'loop_guard',
  'senders',
  'muted',
  'not_listening',
  'trust',
  'not_member',
  'ambiguous_name',
  'misspelt_name',
  'history',
  'not_in_matrix',
  'may_not_post',
  'offline',
  'no_model',
  'set_aside',
  'stopped',
  'gave_up',
  'removed',
  'command',
  'handled',
  'unreachable',
] as const;

const line = z
  .object({
    about: z.enum(['message', 'matrix', 'server', 'addressee']),
    state: z.enum(STATES),
    rule: z.enum(RULES).nullable().describe('What holds the message back, delays it or has ended its turn.'),
    text: z.string().describe('The line in plain sentences, for people. It is not Markdown.'),
    instance_id: z.string().nullable().describe('The addressee.'),
    server: z
      .string()
      .nullable()
      .describe('Set if the line is about another server, or about someone there.'),
    answer_id: z.string().nullable().describe("The addressee's answer."),
    at: time.nullable().describe('When it came to this state, if that is known.'),
  })
  .meta({ id: 'TraceLine' });

export const trace = z
  .object({
    message_id: z.string(),
    channel_id: z.string(),
    event_id: z.string().nullable(),
    lines: z.array(line),
  })
  .meta({ id: 'Trace', description: 'What became of a message, in the order of its way.' });

export type TraceLine = z.infer<typeof line>;
export type Trace = z.infer<typeof trace>;

/** A line, without what it is about. */
export type Finding = Pick<TraceLine, 'state' | 'text'> &
  Partial<Pick<TraceLine, 'rule' | 'answer_id'>> & { at?: Date };
