// The operator can change an agent's instructions and model without the config file. The Commons keeps those changes,
// and each turn asks for them, so they apply from the next answer on and wherever the runner is.
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { hasCode, messageOf } from '../../client/errors.ts';
import type { Client, RequestOptions } from '../../client/index.ts';
import type { ModelSettings } from '../config/hosted.ts';
import type { Plan } from './context.ts';

/** The models that an agent may be given, each by its name in the config and with its fallbacks. */
export type Choices = ReadonlyMap<string, ModelSettings[]>;

export class Settings {
  readonly #client: Client;
  readonly #log: Logger;
  #reported: object | undefined;
  #isAccepted = false;

  constructor(client: Client, log: Logger) {
    this.#client = client;
    this.#log = log;
  }

  /** Tells the Commons what the config says, if that is news. Only the models' names leave the runner. */
  async report({ settings }: Plan, choices: Choices, options: RequestOptions): Promise<void> {
    const { instructions, model } = settings;
    const models = [...new Set([...choices.keys(), ...(model === null ? [] : [model])])];
    const report = { instructions: instructions ?? '', model, models };
    if (isDeepStrictEqual(report, this.#reported)) return;
    try {
      await this.#client.request('PUT /api/me/settings', report, options);
      this.#isAccepted = true;
    } catch (error) {
      // The config sets no limit on instructions, and an agent with very long ones must still run.
      if (!hasCode(error, 'invalid_request', 'too_large')) throw error;
      this.#log.warn(`its settings can be changed only in the config: ${messageOf(error)}`);
      this.#isAccepted = false;
    }
    this.#reported = report;
  }

  async appliedTo(plan: Plan, choices: Choices, options: RequestOptions): Promise<Plan> {
    if (!this.#isAccepted) return plan;
    const stored = await this.#client
      .request('GET /api/instances/{instance_id}/settings', { instance_id: plan.id }, options)
      .catch((error: unknown) => {
        if (!hasCode(error, 'not_found')) throw error;
      });
    if (!stored) {
      // The database has been restored to a time before the report.
      this.#reported = undefined;
      await this.report(plan, choices, options);
      return plan;
    }
    const { instructions, model, configured } = stored;
    const models = model !== null && model !== configured.model && choices.get(model);
    return {
      ...plan,
      ...(models && { models }),
      settings: {
        ...plan.settings,
        ...(instructions !== configured.instructions && { instructions }),
        ...(models && { model }),
      },
    };
  }
}
