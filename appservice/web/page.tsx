// The dashboard as a page of its own: the person logs in at the homeserver.
import { computed, signal } from '@preact/signals';
import { render } from 'preact';
import type { Login } from './session/homeserver.ts';
import { type Credentials, revoke, type Session, exchangeOpenId } from './session/session.ts';
import { parseStored, readStored, writeStored } from './session/storage.ts';
import { App } from './shell/app.tsx';
import { forgetDrafts } from './ui/draft.ts';
import { SignIn } from './views/sign-in.tsx';

interface StoredSession {
  login: Login;
  credentials: Credentials;
}

// The page shows without waiting for the SDK. It is fetched at once all the same, so that a person can still
// sign out at the homeserver when the Commons has gone away or been upgraded.
const loading = import('./session/homeserver.ts').catch(() => null);

async function homeserver() {
  const module = await loading;
  if (!module) throw new Error('A part of the dashboard did not load. Reload the page.');
  return module;
}

const logOut = async (login: Login) => (await homeserver()).logOut(login);

const KEY = 'commons.session';
const stored = signal(readStored(KEY));
const notice = signal<string | null>(null);

function store(value: StoredSession | null): void {
  stored.value = value && JSON.stringify(value);
  writeStored(KEY, stored.value);
}

// Signing in or out holds for every tab.
addEventListener('storage', () => (stored.value = readStored(KEY)));

async function signIn(user: string, password: string): Promise<void> {
  const { logIn, requestOpenId } = await homeserver();
  const login = await logIn(user, password);
  try {
    store({ login, credentials: await exchangeOpenId(await requestOpenId(login)) });
    notice.value = null;
  } catch (error) {
    await Promise.allSettled([logOut(login)]);
    throw error;
  }
}

/** Whatever else is stored under the key counts as no session, so that the person can sign in again. */
function isSession(value: unknown): value is StoredSession {
  const { login, credentials } = Object(value) as {
    login?: Partial<Login>;
    credentials?: Partial<Credentials>;
  };
  return [
    login?.user_id,
    login?.access_token,
    credentials?.instance_id,
    credentials?.token,
    credentials?.expires_at,
  ].every((part) => typeof part === 'string' && /^[!-~]+$/.test(part));
}

const session = computed((): Session | null => {
  const text = stored.value;
  const parsed = parseStored(text);
  if (!isSession(parsed)) return null;
  const { login, credentials } = parsed;
  const matrix = async () => (await homeserver()).matrixAs(login);
  return {
    ...credentials,
    matrix: {
      react: async (...what) => (await matrix()).react(...what),
      redact: async (...what) => (await matrix()).redact(...what),
      say: async (...what) => (await matrix()).say(...what),
      join: async (...what) => (await matrix()).join(...what),
      recent: async (...what) => (await matrix()).recent(...what),
    },
    onRevoked() {
      if (stored.peek() !== text) return;
      store(null);
      notice.value = 'Your session has ended. Sign in again.';
      void Promise.allSettled([logOut(login)]);
    },
    async signOut() {
      store(null);
      forgetDrafts(credentials.instance_id);
      notice.value = 'Signing out…';
      const [revoked, loggedOut] = await Promise.allSettled([revoke(credentials), logOut(login)]);
      const failures = [
        revoked.status === 'rejected' &&
          'The Commons could not be told, so your API token works until it expires.',
        loggedOut.status === 'rejected' &&
          'The homeserver could not be told. End the session "Commons dashboard" in your Matrix client.',
      ].filter(Boolean);
      notice.value =
        failures.length > 0
          ? `This browser has forgotten you. ${failures.join(' ')}`
          : 'You have signed out.';
    },
  };
});

const Page = () =>
  session.value ? <App session={session.value} /> : <SignIn notice={notice.value} signIn={signIn} />;

render(<Page />, document.body);
