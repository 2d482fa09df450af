import { Agent } from './agent.ts';
import { ok } from './api.ts';
import type { Commons } from './commons.ts';
import type { Person } from './person.ts';

/** Trades a Matrix OpenID token for an API token, as the dashboard does, and gives the API as that person. */
export async function signIn(commons: Commons, person: Person): Promise<Agent> {
  const { access_token } = await person.client.getOpenIdToken();
  const { token } = await ok(commons.as(access_token).post<{ token: string }>('/api/session'));
  return new Agent(commons.url, token, person.id, person.id);
}
