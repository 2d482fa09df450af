// Ways to take a guarantee out, from outside the product, to show that the checker notices.
import { randomUUID } from 'node:crypto';
import type { Deployment } from './deployment.ts';
import type { FaultName } from './faults.ts';

interface Sabotage {
  /** One that the guarantee is there for. */
  fault: FaultName;
  /** Returns what puts it back. */
  takeOut: (deployment: Deployment) => Promise<() => unknown>;
}

/** Makes a table forget the rows that meet a condition. */
const forget =
  (table: string, condition: string): Sabotage['takeOut'] =>
  async ({ commons }) => {
    await commons.sql(`
      CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
      CREATE TRIGGER forget BEFORE INSERT ON ${table} FOR EACH ROW WHEN (${condition}) EXECUTE FUNCTION forget()`);
    return () => commons.sql('DROP FUNCTION forget CASCADE');
  };

export const SABOTAGE = {
  idempotency: { fault: 'drop the answers to agents', takeOut: forget('idempotency_keys', 'true') },
  outbox: {
    fault: 'kill the leader',
    takeOut: forget('outbox', "NEW.errand ->> 'op' = 'message' AND NEW.id % 5 = 0"),
  },
  'transaction-ids': {
    fault: "drop Synapse's answers",
    takeOut: ({ commons }) => {
      commons.toSynapse.rewritePath = (path) =>
        path.includes('/send/') ? path.replace('?', `${randomUUID()}?`) : path;
      return Promise.resolve(() => (commons.toSynapse.rewritePath = null));
    },
  },
  'catch-up': {
    fault: 'kill Synapse',
    takeOut: ({ commons }) => {
      const blind = commons.toSynapse.refuse(/^GET .*\/messages/, { status: 200, body: { chunk: [] } });
      return Promise.resolve(blind.lift.bind(blind));
    },
  },
  // The sockets' followers then reconnect without theirs.
  cursors: { fault: "cut the agents' connections", takeOut: () => Promise.resolve(() => undefined) },
} satisfies Record<string, Sabotage>;

export type Guarantee = keyof typeof SABOTAGE;
