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
  event_id: string;
  key: string;
}

/** The content of an `m.room.message`. */
export interface TextContent {
  msgtype: 'm.text';
  body: string;
  format?: 'org.matrix.custom.html';
  formatted_body?: string;
  'm.relates_to'?: { 'm.in_reply_to': { event_id: string } };
  /** A digested message has no event, so a reply names its id. */
  'org.consciousness_commons.reply_to'?: string;
}

export interface RoomEvent {
  event_id: string;
  sender: string;
  content: Record<string, unknown>;
}

/** What a person does in Matrix as themselves, which the Commons cannot do for them. */
export interface Matrix {
  react: (roomId: string, reaction: Reaction) => Promise<unknown>;
  redact: (roomId: string, eventId: string) => Promise<unknown>;
  say: (roomId: string, content: TextContent, txnId: string) => Promise<{ event_id?: string }>;
  /** A widget has none, since its client joins rooms. */
  join?: (roomId: string) => Promise<unknown>;
  /** A room's latest events, newest first. A widget has none. */
  recent?: (roomId: string) => Promise<RoomEvent[]>;
}

/** A signed-in person. The page and the widget each reach Matrix in their own way. */
export interface Session extends Credentials {
  matrix: Matrix;
  onRevoked: () => void;
  /** The room that shows the widget. */
  roomId?: string | null;
  /** A widget has none, since its session ends when it closes. */
  signOut?: () => Promise<void>;
}

export interface OpenIdToken {
  access_token?: string;
  matrix_server_name?: string;
}

/** Gets an API token. Another server's OpenID token is never sent, since whoever holds it can pose as its owner. */
export async function exchangeOpenId({
  access_token = '',
  matrix_server_name,
}: OpenIdToken): Promise<Credentials> {
  if (matrix_server_name !== SERVER) {
    throw new Error(
      `Your account is on ${matrix_server_name ?? 'another server'}, and only accounts on ${SERVER} can sign in. ` +
        'You can still read, talk and vote in the room.',
    );
  }
  return new Api(access_token).request('session', { method: 'POST' });
}

/** Revokes the API token. The request completes even if the page closes. */
export const revoke = ({ token }: Credentials): Promise<unknown> =>
  new Api(token).request('session', { method: 'DELETE', keepalive: true });

export const resonanceWith = (event_id: string): Reaction => ({ event_id, key: reactionLabel(RESONANCE) });
