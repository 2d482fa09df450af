import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { StartError } from '../../config/start-error.ts';
import { counted } from '../../domain/counted.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { assertFilled, startService } from '../../main.ts';
import { Refusal } from '../../matrix/faults.ts';
import { path } from '../../matrix/homeserver.ts';
import { HomeserverWatch } from '../../matrix/watch.ts';
import { exportTo, type Moved } from '../../moving/export.ts';
import { ExportFile } from '../../moving/file.ts';
import { Import } from '../../moving/import.ts';
import { countFailed } from '../../store/moving.ts';
import { backlog } from '../../store/outbox.ts';
import { type JobOptions, runJob, type Tools } from './job.ts';

export type ExportOptions = JobOptions & { files: boolean };
export type ImportOptions = JobOptions & { person?: [old: string, account: string][] };

const silence = pino({ level: 'silent' });

const report = (verb: string, { counts, leftBehind }: Moved): string[] => [
  `${verb} ${counted(counts.instance ?? 0, 'instance')}, ${counted(counts.channel ?? 0, 'channel')}, ` +
    `${counted(counts.message ?? 0, 'message')} and ${counted(counts.pattern ?? 0, 'pattern')}.`,
  'Not carried:',
  ...["people's accounts, the admin token and the config", ...leftBehind].map((what) => `  ${what}`),
];

export function exportFile(file: string, options: ExportOptions): Promise<never> {
  if (existsSync(file)) throw new StartError(`${file} exists; remove it, or name another`);
  return runJob(options, {
    writes: false,
    ifCut: () => `${file} was not written`,
    run: ({ ledger, media, progress }) => exportTo(file, ledger, options.files ? media : null, progress),
    lines: (moved) => [
      ...report('Exported', moved),
      `${file} holds private messages as plain text. Keep it safe.`,
    ],
  });
}

async function assertReady(
  { ledger: { names }, homeserver }: Tools,
  accounts: Iterable<string>,
): Promise<void> {
  const watch = new HomeserverWatch(homeserver, names, silence);
  if (!(await watch.check())) throw new StartError(String(watch.fault));
  for (const id of accounts) {
    if (names.isForeign(id) || !names.isAccount(id) || id === names.matrixId(SYSTEM))
      throw new StartError(`--person: ${id} is no person's account on ${names.server}`);
    await homeserver.call(SYSTEM, 'GET', path`/v3/profile/${id}`).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      if (error.status === 404) throw new StartError(`--person: there is no account ${id}; make it first`);
    });
  }
}

/** Runs the Commons until its outbox is empty. Returns how many messages Matrix refused. */
async function relayAll({ ledger: { db, config }, progress, release }: Tools): Promise<number> {
  await release();
  const service = await startService(config, silence);
  let total = 0;
  for (;;) {
    const { pending } = await backlog(db);
    total = Math.max(total, pending);
    progress('Sending events to Matrix', total - pending, total);
    if (pending === 0) break;
    await sleep(250);
  }
  await service.stop();
  return countFailed(db);
}

export function importFile(file: string, options: ImportOptions): Promise<never> {
  const accounts = new Map(options.person);
  let isLoaded = false;
  return runJob(options, {
    writes: true,
    ifCut: () =>
      isLoaded
        ? 'all is imported, and the rest reaches Matrix once the Commons runs'
        : 'nothing was imported',
    async run(tools) {
      await assertFilled(tools.ledger.db);
      await assertReady(tools, accounts.values());
      const moved = await new Import(new ExportFile(file), tools.ledger, accounts, tools.progress).run(
        tools.media,
      );
      isLoaded = true;
      const refused = await relayAll(tools);
      if (refused > 0)
        moved.leftBehind.push(`messages that Matrix refused, which \`commons deliveries\` lists: ${refused}`);
      return moved;
    },
    lines: (moved) => report('Imported', moved),
  });
}
