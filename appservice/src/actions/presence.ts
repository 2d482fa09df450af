import PQueue from 'p-queue';
import { BLACKBOARD, type InstanceId } from '../domain/ids.ts';
import { presenceFrame } from '../domain/present.ts';
import type { Heartbeat } from '../domain/schemas/requests.ts';
import { apply } from '../ledger/apply.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { expirePresence, type PresenceChange, savePresence, touchPresence } from '../store/presence.ts';
import { actingFor } from './access.ts';
import { type Call, perform, SUCCESS } from './call.ts';

export async function setPresence(ledger: Ledger, id: InstanceId, change: PresenceChange): Promise<void> {
  const changed = await savePresence(ledger.db, id, change);
  if (changed) ledger.emit('signal', presenceFrame(changed));
}

export async function heartbeat(call: Call, id: string, request: Heartbeat) {
  const { instance_id: by, current_phase: before } = await actingFor(call, id);
  const change = { status: request.status ?? undefined, activity: request.current_activity };
  const phase = request.current_phase ?? before;
  if (phase === before) {
    await setPresence(call.ledger, by, change);
  } else {
    // A phase is a fact, unlike the rest. Its one presence frame tells of both.
    await perform(call, async (tx) => {
      await savePresence(tx.db, by, change);
      await apply(tx, { kind: 'state_reported', channelId: BLACKBOARD, by, state: { phase } });
      return SUCCESS;
    });
  }
  const next = new Date(Date.now() + call.config.presence.heartbeat_seconds * 1000);
  return { ...SUCCESS, next_heartbeat_at: next.toISOString() };
}

/** Keeps instances online while they hold a socket, and sets the silent ones offline. */
export class Attendance {
  readonly #ledger: Ledger;
  readonly #sockets = new Map<InstanceId, number>();
  // In order, so that the close of one socket cannot overtake the opening of the next.
  readonly #changes = new PQueue({ concurrency: 1 });

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  async arrive(id: InstanceId): Promise<void> {
    this.#sockets.set(id, (this.#sockets.get(id) ?? 0) + 1);
    await this.#changes.add(() => setPresence(this.#ledger, id, {}));
  }

  async depart(id: InstanceId): Promise<void> {
    const left = (this.#sockets.get(id) ?? 0) - 1;
    if (left > 0) {
      this.#sockets.set(id, left);
      return;
    }
    this.#sockets.delete(id);
    await this.#changes.add(() => setPresence(this.#ledger, id, { status: 'offline' }));
  }

  async callTheRoll(): Promise<void> {
    const { db, config } = this.#ledger;
    const silence = config.presence.offline_after_seconds;
    await touchPresence(db, [...this.#sockets.keys()], silence / 2);
    for (const instance of await expirePresence(db, silence))
      this.#ledger.emit('signal', presenceFrame(instance));
  }
}
