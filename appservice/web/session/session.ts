import { RESONANCE, reactionLabel } from '../../src/domain/reactions.ts';
import { Api } from '../data/api.ts';

/** The homeserver whose accounts can sign in: its name, and its address for a browser. */
export const { server: SERVER = '', homeserver: HOMESERVER = '' } = document.body.dataset;

export interface Credentials {
  instance_id: string;
  token: string;
  expires_at: string;
}

export interface Reaction {
  'm.relates_to': { rel_type: 'm.annotation'; event_id: string; key: string };
}

/** A signed-in person. The page and the widget each have their own way to Matrix. */
export interface Session extends Credentials {
  /** Sends the person's own `m.reaction`, which the Commons cannot send for them. */
  react: (roomId: string, content: Reaction) => Promise<unknown>;
  onRevoked: () => void;
  /** The room that shows the widget. */
  roomId?: string | null;
  /** Missing in a widget, whose session ends when it closes. */
  signOut?: () => Promise<void>;
}

export interface OpenIdToken {
  access_token?: string;
  matrix_server_name?: string;
}

/** Another server's token is not even sent: whoever holds one can pass for its owner. */
export async function trade({ access_token = '', matrix_server_name }: OpenIdToken): Promise<Credentials> {
  if (matrix_server_name !== SERVER) {
    throw new Error(
      `Your account is on ${matrix_server_name ?? 'another server'}, and only accounts on ${SERVER} can sign in. ` +
        'You can still read, talk and vote in the room.',
    );
  }
  return new Api(access_token).request('session', { method: 'POST' });
}

/** It outlives the page that sends it. */
export const revoke = ({ token }: Credentials): Promise<unknown> =>
  new Api(token).request('session', { method: 'DELETE', keepalive: true });

export const resonanceWith = (event_id: string): Reaction => ({
  'm.relates_to': { rel_type: 'm.annotation', event_id, key: reactionLabel(RESONANCE) },
});
