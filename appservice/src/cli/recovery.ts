// Prints the progress and the results of rebuild, verify, export and import.
import { existsSync } from 'node:fs';
import { StartError } from '../config/start-error.ts';
import { counted } from '../domain/counted.ts';
import { importJob } from '../operations/import-job.ts';
import { type Job, runJob } from '../operations/job.ts';
import { exportTo, type Moved } from '../operations/moving/export.ts';
import type { Progress } from '../operations/progress.ts';
import { type Discards, Rebuild } from '../operations/recovery/rebuild.ts';
import { Verification } from '../operations/recovery/verify.ts';
import type { Location } from '../operations/with-servers.ts';
import { stopSignal } from '../stack/stop-signal.ts';
import { escapeControls } from './shell/terminal.ts';

export type JobOptions = Location & { json?: true };
export type RebuildOptions = JobOptions & Discards;

const DIFFERS = 2;

export const rebuild = (options: RebuildOptions): Promise<never> =>
  runAndPrint(options, {
    writes: true,
    ifInterrupted: () => 'run `commons rebuild` again, which starts over',
    run: ({ ledger, homeserver, progress }) => new Rebuild(ledger, homeserver, progress).run(options),
    lines: ({ instances, channels, events, patterns, remarks }) => [
      `Rebuilt ${counted(instances, 'instance')}, ${counted(channels, 'channel')} and ` +
        `${counted(patterns, 'pattern')} from ${counted(events, 'event')}.`,
      ...remarks,
      'Matrix holds no tasks, approvals, inboxes, pauses or tokens. ' +
        (options.replace
          ? 'The tokens that were here still work.'
          : "Give each agent a new token, and mark bots and people again. The config's admin token is valid, even if it had been rotated."),
    ],
  });

export const verify = (options: JobOptions): Promise<never> =>
  runAndPrint(
    options,
    {
      writes: false,
      ifInterrupted: () => 'the comparison is unfinished',
      run: ({ ledger, homeserver, progress }) => new Verification(ledger, homeserver, progress).run(),
      lines: ({ channels, events, waiting, digested, differences, unreadable }) => [
        ...differences.map(({ channel_id, difference }) => `${channel_id}: ${difference}`),
        `Compared ${channels} channels and ${events} events. Differences: ${differences.length || 'none'}.`,
        ...unreadable.map(
          ({ channel_id, events }) =>
            `${channel_id} has ${counted(events, 'encrypted event')} without a key in this database, which could not be compared.`,
        ),
        ...(digested > 0
          ? [
              `The database alone holds ${counted(digested, 'digested message')}, which could not be compared.`,
            ]
          : []),
        ...(waiting > 0
          ? [`${waiting} writes wait in the outbox, and what they are about was not compared.`]
          : []),
      ],
    },
    ({ differences }) => (differences.length > 0 ? DIFFERS : 0),
  );

export type ExportOptions = JobOptions & { files: boolean };
export type ImportOptions = JobOptions & { person?: [old: string, account: string][] };

const report = (verb: string, { counts, leftBehind }: Moved): string[] => [
  `${verb} ${counted(counts.instance ?? 0, 'instance')}, ${counted(counts.channel ?? 0, 'channel')}, ` +
    `${counted(counts.message ?? 0, 'message')} and ${counted(counts.pattern ?? 0, 'pattern')}.`,
  'Not carried:',
  ...["people's accounts, the admin token and the config", ...leftBehind].map((what) => `  ${what}`),
];

export function exportFile(file: string, options: ExportOptions): Promise<never> {
  if (existsSync(file)) throw new StartError(`${file} exists; remove it, or name another`);
  return runAndPrint(options, {
    writes: false,
    ifInterrupted: () => `${file} was not written`,
    run: ({ ledger, media, progress }) => exportTo(file, ledger, options.files ? media : null, progress),
    lines: (moved) => [
      ...report('Exported', moved),
      `${file} holds private messages as plain text. Keep it safe.`,
    ],
  });
}

export const importFile = (file: string, options: ImportOptions): Promise<never> =>
  runAndPrint(options, {
    ...importJob(file, new Map(options.person)),
    lines: (moved) => report('Imported', moved),
  });

/** Prints the result and ends the process, which its idle connections would otherwise keep alive. */
async function runAndPrint<Result>(
  options: JobOptions,
  job: Job<Result> & { lines: (result: Result) => string[] },
  exitCode: (result: Result) => number = () => 0,
): Promise<never> {
  const progress = showProgress();
  const result = await runJob(options, job, progress, stopSignal()).finally(() => {
    progress.end();
  });
  const text = options.json ? JSON.stringify(result) : job.lines(result).join('\n');
  await new Promise((written) => process.stdout.write(`${escapeControls(text)}\n`, written));
  process.exit(exitCode(result));
}

/** Progress goes to standard error, so that the result can be piped. A terminal gets one updated line per stage. */
function showProgress(): Progress & { end(): void } {
  const { stderr } = process;
  const intervalMs = stderr.isTTY ? 200 : 5_000;
  let [stage, latest, shown, shownAt] = ['', '', '', 0];
  const show = () => {
    if (latest !== shown) stderr.write(stderr.isTTY ? `\r${latest}\x1b[K` : `${latest}\n`);
    [shown, shownAt] = [latest, performance.now()];
  };
  const end = () => {
    show();
    if (stderr.isTTY && stage) stderr.write('\n');
    stage = '';
  };
  const report: Progress = (doing, done, total) => {
    const isNew = doing !== stage;
    if (isNew) end();
    stage = doing;
    latest =
      done === undefined ? `${doing} ...` : `${doing}: ${done}${total === undefined ? '' : ` of ${total}`}`;
    if (isNew || performance.now() - shownAt >= intervalMs) show();
  };
  return Object.assign(report, { end });
}
