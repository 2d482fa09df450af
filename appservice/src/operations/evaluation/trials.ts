// Puts each task to a running agent, with the library's patterns and without them.
import type { Client, Message } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { passes, type Task } from './tasks.ts';
import type { Result } from './verdict.ts';

/** By these tools an agent can read a pattern that it was not given. A coding assistant adds the server's name. */
const FINDS_PATTERNS = /read_patterns|search_messages|read_messages|catch_up/;

export interface Trials {
  /** The agent that asks. */
  client: Client;
  agentId: string;
  runs: number;
  timeoutSeconds: number;
  signal: AbortSignal;
}

async function answerTo(
  { client, agentId, timeoutSeconds, signal }: Trials,
  channel_id: string,
  content: string,
  recall: boolean,
): Promise<Message> {
  let { cursor } = await client.request('GET /api/events', {}, { signal });
  const sent = await client.send(
    channel_id,
    content,
    { metadata: { addressed_to: [agentId], recall } },
    { signal },
  );
  const read = async () =>
    (await client.request('GET /api/channels/{channel_id}/messages', { channel_id })).messages;
  const deadline = performance.now() + timeoutSeconds * 1000;
  try {
    while (performance.now() < deadline) {
      const page = await client.request('GET /api/events', { since: cursor, wait: 5 }, { signal });
      ({ cursor } = page);
      if (
        page.events.some(
          (one) => one.type === 'answer_failed' && one.final && one.message_id === sent.message_id,
        )
      ) {
        const { agents } = await client.request('GET /api/failing-agents');
        const reason = agents.find((one) => one.instance_id === agentId)?.reason;
        throw new StartError(`${agentId} could not answer${reason ? `: ${reason}` : ''}`);
      }
      if (!page.events.some((one) => one.type === 'inbox')) continue;
      const answer = (await read()).find(
        (one) =>
          one.sender_id === agentId &&
          'inbox_item_id' in one.metadata &&
          (one.stream ?? 'complete') === 'complete',
      );
      if (answer) return answer;
    }
    throw new StartError(
      `${agentId} gave no answer in ${timeoutSeconds} s; a slow model needs a longer --timeout`,
    );
  } finally {
    // An agent reads what led up to a question, so nothing of this trial may be there for the next.
    for (const { message_id } of await read())
      await client.request('DELETE /api/messages/{message_id}', { message_id });
    const { items } = await client.request('GET /api/inbox', { peek: true });
    await client.request('POST /api/inbox/ack', { item_ids: items.map((item) => item.item_id) });
  }
}

/** Yields each task's result as it is known. The trials take place in a private channel, which is archived afterwards. */
export async function* runTrials(trials: Trials, tasks: Task[]): AsyncGenerator<Result> {
  const { client, agentId, runs } = trials;
  const { channel_id } = await client.request('POST /api/channels', {
    channel_type: 'context',
    name: 'Evaluation of the library',
    initial_members: [agentId],
    loop_limit: 0,
  });
  try {
    for (const task of tasks) {
      const result = { task: task.task, with_library: 0, without_library: 0, is_void: false };
      // The runs without come first, so that an agent with a memory of its own has not yet seen this task's patterns.
      for (let run = 0; run < runs; run++) {
        const { content, metadata } = await answerTo(trials, channel_id, task.task, false);
        result.without_library += Number(passes(task, content));
        result.is_void ||= [metadata.tools_used].flat().some((tool) => FINDS_PATTERNS.test(String(tool)));
      }
      for (let run = 0; run < runs; run++)
        result.with_library += Number(
          passes(task, (await answerTo(trials, channel_id, task.task, true)).content),
        );
      yield result;
    }
  } finally {
    await client.request('DELETE /api/channels/{channel_id}', { channel_id });
  }
}
