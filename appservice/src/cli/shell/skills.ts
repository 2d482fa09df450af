import type { Client } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { exportSkills, type Outcome, proposeSkills } from '../../operations/skills.ts';
import type { ShellOptions } from './connect.ts';
import { oneLine, show } from './terminal.ts';

export interface SkillsOptions extends ShellOptions {
  channel?: string;
}

const outcomeText = ({ file, outcome, detail }: Outcome): string =>
  oneLine(`${file}: ${outcome}${detail === undefined ? '' : ` (${detail})`}`);

/** An error of the file system names the path and the cause, which is all that there is to say. */
function explain(error: unknown): never {
  throw error instanceof Error && 'syscall' in error ? new StartError(oneLine(error.message)) : error;
}

export async function exportTo(client: Client, folder: string, options: SkillsOptions): Promise<void> {
  const outcomes = await exportSkills(client, folder, options.channel).catch(explain);
  for (const outcome of outcomes) show(options, outcome, outcomeText);
  if (outcomes.length === 0 && !options.json) console.log('The library has no pattern to export.');
}

export async function proposeFrom(client: Client, folder: string, options: SkillsOptions): Promise<void> {
  try {
    for await (const outcome of proposeSkills(client, folder, options.channel)) {
      show(options, outcome, outcomeText);
      if (outcome.outcome === 'failed') process.exitCode = 1;
    }
  } catch (error) {
    explain(error);
  }
}
