import { z } from 'zod';
import { signIn, signOut } from '../../actions/sessions.ts';
import { success, time } from '../../domain/schemas/views.ts';
import { route } from '../route.ts';

export const sessionRoutes = [
  route(
    'POST /api/session',
    {
      name: 'signIn',
      summary: 'Sign in as a person of this homeserver, and get an API token.',
      only: 'OpenID',
      answer: z.object({ instance_id: z.string(), token: z.string(), expires_at: time }),
    },
    signIn,
  ),
  route(
    'DELETE /api/session',
    {
      name: 'signOut',
      summary: 'Revoke the token that you signed in for, and close its sockets and streams.',
      only: 'instance',
      answer: success,
    },
    signOut,
  ),
];
