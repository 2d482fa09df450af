// A hosted agent in `commons runner`. Whatever strikes, each question to it must end up with one whole answer.
import { BLACKBOARD } from '../../src/domain/ids.ts';
import type { MessageView } from '../../src/domain/schemas/views.ts';
import { type Api, type Commons, ok, until } from '../support/index.ts';
import { startRunner } from '../support/runner.ts';
import { startScriptedModel } from '../support/scripted-model.ts';
import type { WaitOptions } from '../support/until.ts';
import type { Violation } from './checker.ts';

export const HOSTED = 'echo';
const ANSWER = 'A whole answer.';

async function* breakOff(signal: AbortSignal): AsyncIterable<string> {
  yield 'Half';
  await new Promise((resolve) => {
    signal.addEventListener('abort', resolve);
  });
}

export async function startHosted(commons: Commons) {
  const state = { stallsNext: false };
  const model = await startScriptedModel(({ signal }) => {
    const stalls = state.stallsNext;
    state.stallsNext = false;
    return stalls ? breakOff(signal) : ANSWER;
  });
  const runner = await startRunner(commons, {
    models: { scripted: model.settings() },
    hosted_agents: { [HOSTED]: { model: 'scripted' } },
  });
  return { runner, state };
}

export type Hosted = Awaited<ReturnType<typeof startHosted>>;

export async function answersOf(reader: Api): Promise<MessageView[]> {
  const answers: MessageView[] = [];
  for (let page = 1, hasMore = true; hasMore; page++) {
    const { messages, pagination } = await ok(
      reader.get<{ messages: MessageView[]; pagination: { has_more: boolean } }>(
        `/api/channels/${BLACKBOARD}/messages?from=${HOSTED}&order=oldest&page_size=200&page=${page}`,
      ),
    );
    answers.push(...messages.filter(({ metadata }) => metadata.inbox_item_id));
    hasMore = pagination.has_more;
  }
  return answers;
}

/** Waits until the agent has nothing left to do, and then counts the answers to each question. */
export async function checkAnswers(
  commons: Commons,
  questions: string[],
  patience: WaitOptions,
): Promise<Violation[]> {
  const waiting = 'SELECT FROM inbox_items WHERE instance_id = $1 AND NOT set_aside';
  await until('the last answer', async () => (await commons.sql(waiting, [HOSTED])).length === 0, patience);
  await commons.relayed(patience);
  const answers = Map.groupBy(await answersOf(commons.admin), (answer) => answer.parent_message_id);
  return questions.flatMap((id): Violation[] => {
    const found = answers.get(id) ?? [];
    const isWhole = found.every(({ content, delivery }) => content === ANSWER && delivery === 'delivered');
    if (found.length === 1 && isWhole) return [];
    const detail = `the answer to ${id}: ${JSON.stringify(found.map(({ content }) => content))}`;
    return [{ place: 'the runner', what: found.length > 1 ? 'doubled' : 'lost', detail }];
  });
}
