// `commons import` loads a file, and then runs the Commons until Matrix has its history.
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { StartError } from '../config/start-error.ts';
import { SYSTEM } from '../domain/ids.ts';
import { assertFilled, startService } from '../main.ts';
import { Refusal } from '../matrix/faults.ts';
import { path } from '../matrix/homeserver.ts';
import { HomeserverWatch } from '../matrix/watch.ts';
import { backlog } from '../store/outbox.ts';
import type { Job, JobContext } from './job.ts';
import type { Moved } from './moving/export.ts';
import { ExportFile } from './moving/file.ts';
import { Import } from './moving/import.ts';
import { countFailed } from './moving/store.ts';

const silentLog = pino({ level: 'silent' });

async function assertReady(
  { ledger: { names }, homeserver }: JobContext,
  accounts: Iterable<string>,
): Promise<void> {
  const watch = new HomeserverWatch(homeserver, names, silentLog);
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
async function relayAll({ ledger: { db, config }, progress, release }: JobContext): Promise<number> {
  await release();
  const service = await startService(config, silentLog);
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

/** `accounts` maps a person's old Matrix id to their account on this server. */
export function importJob(file: string, accounts: Map<string, string>): Job<Moved> {
  let isLoaded = false;
  return {
    writes: true,
    ifInterrupted: () =>
      isLoaded
        ? 'all is imported, and the rest reaches Matrix once the Commons runs'
        : 'nothing was imported',
    async run(context) {
      const { ledger, progress, media } = context;
      await assertFilled(ledger.db);
      await assertReady(context, accounts.values());
      const moved = await new Import(new ExportFile(file), ledger, accounts, progress).run(media);
      isLoaded = true;
      const refused = await relayAll(context);
      if (refused > 0)
        moved.leftBehind.push(`messages that Matrix refused, which \`commons deliveries\` lists: ${refused}`);
      return moved;
    },
  };
}
