import { hasCode } from '../../../client/errors.ts';
import { Client } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { counted } from '../../domain/counted.ts';
import { clip } from '../../domain/storable.ts';
import { addAgent } from '../../operations/add-agent.ts';
import { readTasks } from '../../operations/evaluation/tasks.ts';
import { runTrials } from '../../operations/evaluation/trials.ts';
import { type Result, verdictOn } from '../../operations/evaluation/verdict.ts';
import { stopSignal } from '../../stack/stop-signal.ts';
import { idOfAgent } from './agent-names.ts';
import type { ShellOptions } from './connect.ts';
import { oneLine, show } from './terminal.ts';

export type EvaluateOptions = ShellOptions & { agent: string; runs: number; timeout: number };

const ASKER = 'Library Evaluation';

const EFFECTS = {
  gain: 'The library helped',
  loss: 'The library did harm',
  none: 'No effect of the library was shown',
};

export async function evaluate(admin: Client, file: string, options: EvaluateOptions): Promise<void> {
  const { runs, timeout: timeoutSeconds } = options;
  const tasks = readTasks(file);
  const agentId = await idOfAgent(admin, options.agent);
  const agent = await admin
    .request('GET /api/instances/{instance_id}', { instance_id: agentId })
    .catch((error: unknown) => {
      if (!hasCode(error, 'not_found')) throw error;
      throw new StartError(`no agent has the id ${agentId}; \`commons agent list\` shows the ids`);
    });
  if (agent.status === 'offline')
    throw new StartError(
      `${agentId} is offline; start the Commons with --model, or name a running agent with --agent`,
    );

  if ((await admin.request('GET /api/patterns', { status: 'promoted', page_size: 1 })).patterns.length === 0)
    throw new StartError('no public channel has a promoted pattern yet, so there is nothing to measure');

  const client = new Client(await addAgent(ASKER, options));
  const signal = stopSignal();
  const results: Result[] = [];
  if (!options.json) console.log('Without  With     Task');
  try {
    for await (const result of runTrials({ client, agentId, runs, timeoutSeconds, signal }, tasks)) {
      results.push(result);
      const passed = [result.without_library, result.with_library].map((count) =>
        `${count}/${runs}`.padEnd(9),
      );
      const note = result.is_void ? ' (not counted: the agent searched by itself)' : '';
      if (!options.json) console.log(`${passed.join('')}${oneLine(clip(result.task, 60))}${note}`);
    }
  } catch (error) {
    if (signal.aborted) throw new StartError(`stopped after ${counted(results.length, 'task')}`);
    throw error instanceof StartError ? new StartError(oneLine(error.message)) : error;
  }
  show(
    options,
    { agent: agentId, runs, results, ...verdictOn(results) },
    ({ effect, better, worse, same, p_value }) =>
      `\n${EFFECTS[effect]}: ${counted(better, 'task')} went better with it, ${worse} worse and ${same} the same ` +
      `(sign test, p = ${p_value.toPrecision(2)}).` +
      (effect === 'none' && better + worse < 6
        ? ' It takes at least six tasks that differ to show one.'
        : ''),
  );
}
