import { z } from 'zod';
import type { InstanceId } from '../../domain/ids.ts';
import { line } from '../../domain/schemas/metadata.ts';
import { time } from '../../domain/schemas/views.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    agents: {
      action:
        'listActivity' | 'listMessagesOf' | 'addAgent' | 'getSettings' | 'changeSettings' | 'reportSettings';
      table: 'agent_settings';
    };
  }
}

export const AGENT_LIMITS = { work: 20, instructions: 100_000, models: 1_000 } as const;

export const work = z.object({
  kind: z
    .enum(['answer', 'step', 'approval', 'question'])
    .describe("It is answering or on a task's step, or it waits for an approval or for its step's question."),
  channel_id: z.string(),
  message_id: z.string().describe("What it is answering, the task's brief, or what it has asked."),
  asked_by: z.string().nullable().describe('Who wants the answer or the task.'),
  task_id: z.string().nullable(),
  step: z.int().nullable(),
});
export type Work = z.infer<typeof work>;

export const activity = z
  .object({
    instance_id: z.string(),
    work: z.array(work).describe(`At most ${AGENT_LIMITS.work}.`),
    queued: z.int().describe('How many messages wait in its inbox, untaken.'),
  })
  .meta({ id: 'Activity' });
export type Activity = z.infer<typeof activity>;

export const addAgent = z.object({ name: line(255).describe('Its id is made from this.') });

export const addedAgent = z.object({
  instance_id: z.string(),
  token: z.string().describe('Shown only this once.'),
});
export type AddedAgent = z.infer<typeof addedAgent>;

const instructions = z.string().max(AGENT_LIMITS.instructions);
const model = z.string().min(1).max(64);

export const reportSettings = z.object({
  instructions,
  model: model.nullable().describe('Null for a program.'),
  models: z.array(model).max(AGENT_LIMITS.models).describe('The names among which the operator may choose.'),
});
export type ReportSettings = z.infer<typeof reportSettings>;

export const changeSettings = z.object({
  instructions: instructions.nullish().describe("Null goes back to the config's."),
  model: model.nullish().describe("One of `models`. Null goes back to the config's."),
});
export type ChangeSettings = z.infer<typeof changeSettings>;

export const settings = reportSettings
  .extend({ configured: reportSettings.omit({ models: true }).describe("What the runner's config says.") })
  .meta({ id: 'AgentSettings', description: "What a hosted agent's next answer will use." });
export type SettingsView = z.infer<typeof settings>;

export interface Settings {
  instance_id: InstanceId;
  configured_instructions: string;
  configured_model: string | null;
  models: string[];
  /** The operator's choices. Where one is null, the config holds. */
  instructions: string | null;
  model: string | null;
  /** Who wrote `instructions`, and when. */
  written_by: InstanceId | null;
  written_at: Date | null;
}

export const NO_INSTRUCTIONS = { instructions: null, written_by: null, written_at: null } as const;

export const exportedInstructions = z.object({
  instance_id: z.string(),
  instructions: z.string(),
  written_at: time,
});
