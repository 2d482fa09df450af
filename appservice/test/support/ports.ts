import { randomInt } from 'node:crypto';
import { isFree, occupy } from '../../src/stack/addresses.ts';

const BLOCK = 21;
/** Below the ports that systems hand to outgoing connections, which could take one during a restart. */
const RANGE = { first: 20_000, blocks: 500 };

export interface Ports {
  /** The first of the twenty. */
  base: number;
  release(): void;
}

/**
 * Reserves twenty ports against every other process that uses this function, by listening on one
 * more. The system frees that one however the process ends.
 */
export async function reservePorts(): Promise<Ports> {
  for (let attempt = 0; attempt < RANGE.blocks; attempt++) {
    const base = RANGE.first + randomInt(RANGE.blocks) * BLOCK;
    const reservation = await occupy(base + BLOCK - 1);
    if (!reservation) continue;
    const free = await Promise.all(Array.from({ length: BLOCK - 1 }, (_, offset) => isFree(base + offset)));
    if (free.every(Boolean)) {
      reservation.unref();
      return { base, release: () => reservation.close() };
    }
    reservation.close();
  }
  throw new Error('No block of ports is free.');
}
