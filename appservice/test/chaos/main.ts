// `npm run chaos`. docs/internals/guarantees.md says what it shows.
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { InvalidArgumentError, Option, program } from 'commander';
import { stopSignal } from '../../src/stack/stop-signal.ts';
import { cleanUp, scratchFolder } from '../support/cleanup.ts';
import { startDeployment } from './deployment.ts';
import { schedule } from './faults.ts';
import { Random } from './random.ts';
import { runRound } from './round.ts';
import { type Guarantee, SABOTAGE } from './sabotage.ts';

function whole(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1 to 999999.');
  return Number(text);
}

const { seed, faults, messages, minutes, without } = program
  .name('npm run chaos --')
  .option('--seed <n>', 'chooses the faults and the writes', whole, 1)
  .option('--faults <n>', 'how many strike', whole, 100)
  .option('--messages <n>', 'how many are written, at least', whole, 5000)
  .option('--minutes <n>', 'when to give up', whole, 45)
  .addOption(
    new Option('--without <guarantee>', 'take one out, under the fault that needs it').choices(
      Object.keys(SABOTAGE),
    ),
  )
  .parse()
  .opts<{ seed: number; faults: number; messages: number; minutes: number; without?: Guarantee }>();

const signal = stopSignal();
const folder = (process.env.TEST_FILE_FOLDER = scratchFolder('commons-chaos'));

async function run(): Promise<boolean> {
  const began = performance.now();
  const steps = without
    ? Array.from({ length: faults }, () => [SABOTAGE[without].fault])
    : schedule(new Random(seed, 'faults'), faults);
  const tell = (progress: string) => {
    console.error(`${((performance.now() - began) / 1000).toFixed(0).padStart(5)} s  ${progress}`);
  };
  const { writers, followers, violations } = await runRound(await startDeployment(), {
    seed,
    steps,
    messages,
    without,
    asksThroughout: !without,
    tell,
  });
  const count = (kind: string) => writers.acknowledged.filter((write) => write.kind === kind).length;
  for (const { place, what, detail } of violations.slice(0, 50)) console.log(`${place}: ${what}: ${detail}`);
  console.log(
    `Seed ${seed}: ${steps.flat().length} faults, ${writers.messages} messages, ${count('edit')} edits, ` +
      `${count('reaction')} reactions and ${count('promotion')} promotions. ${writers.repeats} requests were repeated, ` +
      `${followers.length} feeds were resumed, and the hosted agent had ${writers.questions.length} questions. ${violations.length} violations.`,
  );
  return violations.length === 0;
}

async function giveUp(): Promise<never> {
  await sleep(minutes * 60_000, null, { signal });
  throw new Error(`It took more than ${minutes} minutes.`);
}

const passed = await Promise.race([run(), giveUp()]).catch((error: unknown) => {
  console.error(signal.aborted ? 'Stopped.' : error);
  return false;
});
await cleanUp().catch(console.error);
if (passed) rmSync(folder, { recursive: true, force: true });
else console.error(`The logs are in ${folder}.`);
process.exit(passed ? 0 : 1);
