import { SERVER } from '../session/session.ts';
import { useAttempt } from '../ui/attempt.ts';
import { fieldOf } from '../ui/format.ts';
import { SignInLayout, Problem } from '../ui/parts.tsx';

interface Props {
  /** How the last session ended. */
  notice: string | null;
  signIn: (user: string, password: string) => Promise<void>;
}

export function SignIn({ notice, signIn }: Props) {
  const { busy, failure, run } = useAttempt();
  return (
    <SignInLayout>
      <p role="status">{notice ?? `Sign in with your Matrix account on ${SERVER}.`}</p>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          const field = (name: string) => fieldOf(event.currentTarget, name) ?? '';
          const [user, password] = [field('user').trim(), field('password')];
          run(() => signIn(user, password));
        }}
      >
        <label>
          User
          <input
            name="user"
            required
            autoFocus
            autoComplete="username"
            autoCapitalize="none"
            spellcheck={false}
            placeholder={`@name:${SERVER}`}
          />
        </label>
        <label>
          Password <input name="password" type="password" required autoComplete="current-password" />
        </label>
        <Problem message={failure} />
        <button class="primary" aria-disabled={busy}>
          {busy ? 'Signing in…' : 'Sign in'}
        </button>
      </form>
      <p class="quiet">
        Your password goes only to the homeserver. The admin makes accounts with <code>commons user add</code>
        .
      </p>
    </SignInLayout>
  );
}
