import { counted } from '../../domain/counted.ts';
import { Rebuild } from '../../matrix/recovery/rebuild.ts';
import { Verification } from '../../matrix/recovery/verify.ts';
import { type JobOptions, runJob } from './job.ts';

export type RebuildOptions = JobOptions & { replace?: true };

const DIFFERS = 2;

export const rebuild = (options: RebuildOptions): Promise<never> =>
  runJob(options, {
    writes: true,
    ifCut: () => 'run `commons rebuild` again, which starts over',
    run: ({ ledger, homeserver, progress }) =>
      new Rebuild(ledger, homeserver, progress).run(options.replace ?? false),
    lines: ({ instances, channels, events, patterns, remarks }) => [
      `Rebuilt ${counted(instances, 'instance')}, ${counted(channels, 'channel')} and ` +
        `${counted(patterns, 'pattern')} from ${counted(events, 'event')}.`,
      ...remarks,
      'Matrix holds no tasks, approvals, inboxes, pauses or tokens. ' +
        (options.replace
          ? 'The tokens that were here still work.'
          : "Give each agent a new token. The config's admin token is valid, even if it had been rotated."),
    ],
  });

export const verify = (options: JobOptions): Promise<never> =>
  runJob(
    options,
    {
      writes: false,
      ifCut: () => 'the comparison is unfinished',
      run: ({ ledger, homeserver, progress }) => new Verification(ledger, homeserver, progress).run(),
      lines: ({ channels, events, waiting, differences }) => [
        ...differences.map(({ channel_id, difference }) => `${channel_id}: ${difference}`),
        `Compared ${channels} channels and ${events} events. Differences: ${differences.length || 'none'}.`,
        ...(waiting > 0
          ? [`${waiting} writes wait in the outbox, and what they are about was not compared.`]
          : []),
      ],
    },
    ({ differences }) => (differences.length > 0 ? DIFFERS : 0),
  );
