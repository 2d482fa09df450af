// The dashboard as a page of its own: the person logs in at the homeserver.
import { computed, signal } from '@preact/signals';
import { render } from 'preact';
import { type Login, logIn, logOut, requestOpenId, sendReaction } from './session/homeserver.ts';
import { type Credentials, revoke, type Session, trade } from './session/session.ts';
import { recall, remember } from './session/storage.ts';
import { App } from './ui/app.tsx';
import { SignIn } from './views/sign-in.tsx';

interface Kept {
  login: Login;
  credentials: Credentials;
}

const KEY = 'commons.session';
const kept = signal(recall(KEY));
const notice = signal<string | null>(null);

function keep(value: Kept | null): void {
  kept.value = value && JSON.stringify(value);
  remember(KEY, kept.value);
}

// Signing in or out holds for every tab.
addEventListener('storage', () => (kept.value = recall(KEY)));

async function signIn(user: string, password: string): Promise<void> {
  const login = await logIn(user, password);
  try {
    keep({ login, credentials: await trade(await requestOpenId(login)) });
    notice.value = null;
  } catch (error) {
    await Promise.allSettled([logOut(login)]);
    throw error;
  }
}

const session = computed((): Session | null => {
  const text = kept.value;
  if (text === null) return null;
  const { login, credentials } = JSON.parse(text) as Kept;
  return {
    ...credentials,
    react: (roomId, content) => sendReaction(login, roomId, content),
    onRevoked() {
      if (kept.peek() !== text) return;
      keep(null);
      notice.value = 'Your session has ended. Sign in again.';
      void Promise.allSettled([logOut(login)]);
    },
    async signOut() {
      keep(null);
      const [revoked] = await Promise.allSettled([revoke(credentials), logOut(login)]);
      notice.value =
        revoked.status === 'fulfilled'
          ? 'You have signed out.'
          : 'This browser has forgotten you, but the Commons could not be told. Your API token works until it expires.';
    },
  };
});

const Page = () =>
  session.value ? <App session={session.value} /> : <SignIn notice={notice.value} signIn={signIn} />;

render(<Page />, document.body);
