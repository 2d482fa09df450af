import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { BLACKBOARD, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import { presenceFrame } from '../domain/present.ts';
import type { Heartbeat } from '../domain/schemas/requests.ts';
import type { SignalFrame } from '../domain/schemas/frames.ts';
import { apply } from '../ledger/apply.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Replicas } from '../ledger/replicas.ts';
import {
  expirePresence,
  type PersonalPresence,
  type PresenceChange,
  savePersonalPresence,
  savePresence,
  touchPresence,
} from '../store/presence.ts';
import { actingFor } from './access.ts';
import { type Call, perform, SUCCESS } from './call.ts';

export async function setPresence(ledger: Ledger, id: InstanceId, change: PresenceChange): Promise<void> {
  const changed = await savePresence(ledger.db, id, change);
  if (changed) ledger.emit('signal', presenceFrame(changed));
}

export async function setPersonalPresence(
  ledger: Ledger,
  id: InstanceId,
  change: PersonalPresence,
): Promise<void> {
  const changed = await savePersonalPresence(ledger.db, id, change);
  if (changed) ledger.emit('signal', presenceFrame(changed));
}

export async function heartbeat(call: Call, id: string, request: Heartbeat) {
  const phase = request.current_phase ?? null;
  // The usual heartbeat has nothing to look up.
  const known = id === call.by && id !== SYSTEM && phase === null ? null : await actingFor(call, id);
  const by = known?.instance_id ?? call.by;
  const change = { status: request.status ?? undefined, activity: request.current_activity };
  if (phase === null || phase === known?.current_phase) {
    await setPresence(call.ledger, by, change);
  } else {
    // Only the phase goes through the ledger. The frame that it sends also carries the new presence.
    await perform(call, async (tx) => {
      await savePresence(tx.db, by, change);
      await apply(tx, { kind: 'state_reported', channelId: BLACKBOARD, by, state: { phase } });
      return SUCCESS;
    });
  }
  const next = new Date(Date.now() + call.config.presence.heartbeat_seconds * 1000);
  return { ...SUCCESS, next_heartbeat_at: next.toISOString() };
}

/** How long the other replicas have to say that an instance is still with them. */
const ASKING_MS = 500;

/** Keeps instances online while they hold a socket, wait for something or make calls, and sets the silent ones offline. */
export class PresenceTracker {
  readonly #ledger: Ledger;
  readonly #replicas: Replicas;
  readonly #sockets = new Map<InstanceId, number>();
  readonly #waiting = new Set<{ id: InstanceId }>();
  readonly #noticedAt = new Map<InstanceId, number>();
  // In order, so that the close of one socket cannot overtake the opening of the next.
  readonly #changes = new PQueue({ concurrency: 1 });

  constructor(ledger: Ledger, replicas: Replicas) {
    this.#ledger = ledger;
    this.#replicas = replicas;
    const forget = (frame: SignalFrame) => {
      if (frame.type === 'presence' && frame.status === 'offline') this.#noticedAt.delete(frame.instance_id);
    };
    ledger.on('signal', forget);
    replicas.heard.on('signal', forget).on('leaving', (id) => {
      if (this.#isHere(id)) replicas.tell('staying', id);
    });
  }

  /** Records that an instance has made a call. Nothing is written if it made one in the last few seconds. */
  async notice(id: InstanceId): Promise<void> {
    const now = performance.now();
    const fresh =
      now - (this.#noticedAt.get(id) ?? -Infinity) < this.#ledger.config.presence.offline_after_seconds * 100;
    if (fresh || id === SYSTEM || !isVirtual(id)) return;
    this.#noticedAt.set(id, now);
    await setPresence(this.#ledger, id, {});
  }

  /** For as long as a call waits. Returns a function that ends the wait. */
  whileWaiting(id: InstanceId): () => void {
    const wait = { id };
    this.#waiting.add(wait);
    return () => void this.#waiting.delete(wait);
  }

  async arrive(id: InstanceId): Promise<void> {
    this.#sockets.set(id, (this.#sockets.get(id) ?? 0) + 1);
    this.#replicas.tell('staying', id);
    await this.#setConnected(id, true);
  }

  async depart(id: InstanceId): Promise<void> {
    const left = (this.#sockets.get(id) ?? 0) - 1;
    if (left > 0) this.#sockets.set(id, left);
    else this.#sockets.delete(id);
    if (this.#isHere(id) || (await this.#isElsewhere(id)) || this.#isHere(id)) return;
    await this.#setConnected(id, false);
  }

  #setConnected(id: InstanceId, connected: boolean): Promise<void> {
    return this.#changes.add(() =>
      isVirtual(id)
        ? setPresence(this.#ledger, id, connected ? {} : { status: 'offline' })
        : setPersonalPresence(this.#ledger, id, { connected }),
    );
  }

  #isHere(id: InstanceId): boolean {
    return this.#sockets.has(id) || this.#waiting.values().some((wait) => wait.id === id);
  }

  async #isElsewhere(id: InstanceId): Promise<boolean> {
    const replicas = this.#replicas;
    if (!replicas.hasPeers) return false;
    const staying = new Set<InstanceId>();
    const note = staying.add.bind(staying);
    replicas.heard.on('staying', note);
    replicas.tell('leaving', id);
    await sleep(ASKING_MS);
    replicas.heard.off('staying', note);
    return staying.has(id);
  }

  async expireSilent(): Promise<void> {
    const { db, config } = this.#ledger;
    const silence = config.presence.offline_after_seconds;
    await touchPresence(
      db,
      [...this.#sockets.keys(), ...this.#waiting.values().map((wait) => wait.id)],
      silence / 2,
    );
    for (const instance of await expirePresence(db, silence))
      this.#ledger.emit('signal', presenceFrame(instance));
  }
}
