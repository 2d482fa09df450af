// Counting an agent's tokens, and stopping it at its limit.
import type { Logger } from 'pino';
import { hasCode } from '../../client/errors.ts';
import { type Client, FinalError, type InboxItem, type Usage, type Work } from '../../client/index.ts';
import type { AgentSettings, ModelSettings } from '../config/hosted.ts';

/** As much of an agent's plan as its count needs. */
interface Plan {
  settings: Pick<AgentSettings, 'tokens_per_day'>;
}

const ASLEEP = '💤';

const today = (): string => new Date().toISOString().slice(0, 10);

const limitReached = ({ settings }: Plan): string =>
  `I have used my ${String(settings.tokens_per_day?.toLocaleString('en'))} tokens for today, ` +
  `and answer again after midnight UTC. Until then I mark what I leave unanswered with ${ASLEEP}.`;

export interface Count {
  model: string;
  input_tokens: number;
  output_tokens: number;
  price?: ModelSettings['price'];
}

/** The Commons holds the count. This copy spares each turn a request. */
export class Meter {
  readonly #client: Client;
  #usage: Pick<Usage, 'day' | 'tokens'>;

  constructor(client: Client, usage: Usage) {
    this.#client = client;
    this.#usage = usage;
  }

  get #tokens(): number {
    return this.#usage.day === today() ? this.#usage.tokens : 0;
  }

  isSpent({ settings }: Plan): boolean {
    return this.#tokens >= (settings.tokens_per_day ?? Infinity);
  }

  /** For a turn that has begun, and for a step. */
  assertNotSpent(plan: Plan): void {
    if (this.isSpent(plan)) throw new FinalError('It has used all its tokens for today.');
  }

  /** Reports a limit that has changed, so that people do not see the old one until the next answer. */
  async showLimit({ settings: { tokens_per_day } }: Plan): Promise<void> {
    const { models, tokens_per_day: shown } = await this.#client.request('GET /api/usage');
    const model = models[0]?.model;
    if (model !== undefined && shown !== tokens_per_day)
      await this.#client.request('POST /api/usage', {
        model,
        input_tokens: 0,
        output_tokens: 0,
        tokens_per_day,
      });
  }

  /** It does not reject: an answer is not lost because its count was. */
  async add(
    { plan, host }: { plan: Plan; host: { log: Logger } },
    { price, ...count }: Count,
  ): Promise<void> {
    const { input_tokens: input, output_tokens: output } = count;
    this.#usage = { day: today(), tokens: this.#tokens + input + output };
    try {
      const { day, tokens } = await this.#client.request('POST /api/usage', {
        ...count,
        cost: price && (input * price.input + output * price.output) / 1e6,
        tokens_per_day: plan.settings.tokens_per_day,
      });
      if (day === today()) this.#usage = { day, tokens: Math.max(tokens, this.#tokens) };
    } catch {
      host.log.warn(count, 'these tokens could not be counted');
    }
  }

  /** Says once a day in each channel that the limit is reached. Later questions get a reaction. */
  async decline({ plan, item, work }: { plan: Plan; item: InboxItem; work: Work }): Promise<null> {
    const { channel_id, message_id } = item.message;
    const parent_message_id = item.kind === 'direct' ? null : message_id;
    // The key outlives a restart, and refuses the same notice for another item.
    const idempotencyKey = `limit:${today()}:${String(plan.settings.tokens_per_day)}:${channel_id}`;
    const fields = { parent_message_id, metadata: { inbox_item_id: item.item_id } };
    const { signal } = work;
    try {
      await this.#client.send(channel_id, limitReached(plan), fields, { idempotencyKey, signal });
    } catch (error) {
      if (!hasCode(error, 'conflict')) throw error;
      const reaction = { message_id, reaction_type: ASLEEP };
      await this.#client.request('POST /api/messages/{message_id}/reactions', reaction, { signal });
    }
    return null;
  }
}
