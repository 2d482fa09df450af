import { z } from 'zod';
import type { InstanceId, MatrixId } from '../domain/ids.ts';
import { nameIn } from './codec/decode-state.ts';
import { isPassing, Refusal } from './faults.ts';
import { type Homeserver, path } from './homeserver.ts';

const profile = z.object({ displayname: z.unknown().optional() });

/**
 * Null if the user's server knows no such account, and undefined if it does not say. This asks for the name alone,
 * because Synapse answers 404 for the whole profile of an account that has set none.
 */
export async function profileOf(
  homeserver: Homeserver,
  as: InstanceId,
  user: MatrixId,
): Promise<{ name: string | undefined } | null | undefined> {
  try {
    const answer = await homeserver.call(as, 'GET', path`/v3/profile/${user}/displayname`);
    return { name: nameIn(profile.parse(answer).displayname) };
  } catch (error) {
    if (!(error instanceof Refusal) || isPassing(error)) throw error;
    return error.status === 404 ? null : undefined;
  }
}
