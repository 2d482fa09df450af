// A person's own time zone.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Call } from '../../actions/call.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import { path } from '../../matrix/homeserver.ts';
import { chosenTimezone } from './store.ts';
import { findZone } from './zones.ts';

/** The field that Matrix specifies, and the earlier one that Element writes. */
const PROFILE_FIELDS = ['m.tz', 'us.cloke.msc4175.tz'];
/** A guest's profile comes from their own server, and every later command waits behind this one. */
const PATIENCE_MS = 5_000;

/** Each field is asked for by name, since servers send each other no others with a whole profile. */
async function zoneInProfile({ homeserver, names, by }: Call, field: string): Promise<string | null> {
  const answer = await Promise.race([
    homeserver.call(SYSTEM, 'GET', path`/v3/profile/${names.matrixId(by)}/${field}`).catch(() => null),
    sleep(PATIENCE_MS, null, { ref: false }),
  ]);
  const name = z.record(z.string(), z.string().max(64)).safeParse(answer).data?.[field];
  return name === undefined ? null : findZone(name);
}

/** The zone that the caller has told the bot, or else the one in their Matrix profile. Null if neither is known. */
export async function ownZone(call: Call): Promise<string | null> {
  if (isVirtual(call.by)) return null;
  const chosen = await chosenTimezone(call.db, call.by);
  if (chosen !== null) return chosen;
  const published = await Promise.all(PROFILE_FIELDS.map((field) => zoneInProfile(call, field)));
  return published.find((zone) => zone !== null) ?? null;
}
