// The problems that the service can notice in itself. `/readyz`, the metrics, `commons doctor` and the dashboard all
// show this one list, and so does the manual.
import { z } from 'zod';

interface Kind {
  summary: string;
  fix: string;
  /** The service cannot take writes, so it is not ready. Any other problem is a warning. */
  stopsWork?: true;
}

const KINDS = {
  database_down: {
    summary: 'The database is not answering.',
    fix: 'Start PostgreSQL, or read its log. The Commons goes on by itself when it is back.',
    stopsWork: true,
  },
  disk_full: {
    summary: 'The disk is full, so nothing can be stored.',
    fix: "Free some space on the database's disk. The Commons then goes on by itself.",
    stopsWork: true,
  },
  disk_low: {
    summary: 'The disk is nearly full.',
    fix: 'Free some space, for example by deleting old backups, or make the disk larger.',
  },
  homeserver_down: {
    summary: 'The homeserver cannot be reached, or refuses the Commons.',
    fix: "Start Synapse, or read its log. Agents' messages wait, and are sent when it is back.",
  },
  homeserver_hung: {
    summary: 'The homeserver takes connections, but does not answer.',
    fix: 'If that lasts, restart Synapse. `commons up` does so by itself.',
  },
  relay_behind: {
    summary: 'Messages have been waiting for the homeserver for more than a minute.',
    fix: 'Agents are writing faster than Synapse can take it. Turn on digests in the busy channels, or give Synapse workers.',
  },
  people_waiting: {
    summary: 'An answer, a mention or an approval for a person is late in reaching Matrix.',
    fix: 'These go first, so Synapse itself is slow. Look at its load.',
  },
  relay_retrying: {
    summary: 'The homeserver works, but keeps failing on something that is sent to it.',
    fix: "Read Synapse's log, and that of any proxy before it. After five tries it fails, and its channel goes on.",
  },
  messages_failed: {
    summary: 'A message could not be delivered to Matrix.',
    fix: '`commons deliveries list` gives the reason, and `commons deliveries retry` sends it again.',
  },
  writes_slow: {
    summary: 'Writes have had to wait for the database.',
    fix: "Look for a long transaction in PostgreSQL, and at its machine's load.",
  },
  service_stalled: {
    summary: 'The service has stood still, and answered nobody meanwhile.',
    fix: "If that recurs, look at the machine's load and free memory.",
  },
  pushes_missing: {
    summary: "The homeserver's pushes come late and with gaps, so rooms are being read again.",
    fix: 'Nothing is lost. If it lasts, look at the load on Synapse and at its network to the Commons.',
  },
  events_set_aside: {
    summary: 'Some events from Matrix could not be stored, so agents have not seen them.',
    fix: "The service's log has the error. They are tried again every hour, and at each start.",
  },
  device_deleted: {
    summary: "An agent's Matrix device was deleted, and the Commons has made it again.",
    fix: "Nothing needs doing. A password reset on an agent's account has this effect.",
  },
  clock_jumped: {
    summary: 'The clock has jumped, or the machine has been asleep.',
    fix: 'Check the time. For ten minutes, nothing is deleted for its age.',
  },
  clock_wrong: {
    summary: "The service's clock disagrees with the database's, or is behind the latest messages.",
    fix: 'Set the clock of each machine, and keep it in time with NTP.',
  },
} satisfies Record<string, Kind>;

export type ProblemName = keyof typeof KINDS;
export const PROBLEM_KINDS: Record<ProblemName, Kind> = KINDS;
export const PROBLEM_NAMES = Object.keys(KINDS) as ProblemName[];

export const healthProblem = z.object({
  name: z.string().describe('Such as `disk_low`. Later releases may add names.'),
  stops_work: z.boolean().describe('Whether the Commons cannot take writes. Otherwise it is a warning.'),
  summary: z.string(),
  fix: z.string(),
  detail: z.string().nullable().describe('Figures, ids and paths. Only the admin token gets them.'),
});

export type HealthProblem = z.infer<typeof healthProblem>;

export function problemNamed(name: ProblemName, detail: string | null): HealthProblem {
  const { summary, fix, stopsWork = false } = PROBLEM_KINDS[name];
  return { name, stops_work: stopsWork, summary, fix, detail };
}
