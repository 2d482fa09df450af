import { useState } from 'preact/hooks';
import { ROOT } from '../data/api.ts';
import { useCommons } from '../data/commons.ts';
import { moment } from '../ui/format.ts';
import { Choice, Section } from '../ui/parts.tsx';
import { chooseTheme, chosenTheme } from '../ui/theme.ts';

const THEMES: [string, string][] = [
  ['', 'Automatic'],
  ['light', 'Light'],
  ['dark', 'Dark'],
];

export function Account() {
  const { instance_id, token, expires_at, signOut } = useCommons().session;
  const [revealed, setRevealed] = useState(false);
  return (
    <div class="stack loose narrow">
      <Section title="Account">
        <div class="card row spread">
          <p>
            Signed in as <strong>{instance_id}</strong>
          </p>
          {signOut && <button onClick={() => void signOut()}>Sign out</button>}
        </div>
      </Section>
      <Section title="Your API token">
        <div class="card stack">
          <p>
            It reads all that you can read, so keep it secret.{' '}
            {signOut
              ? `It works until ${moment(expires_at)}, or until you sign out.`
              : 'It works until this widget closes. For one that lasts, sign in to the dashboard as a page.'}
          </p>
          {revealed && (
            <input
              readOnly
              aria-label="API token"
              value={token}
              onFocus={({ currentTarget }) => {
                currentTarget.select();
              }}
            />
          )}
          <div class="row">
            <button
              aria-expanded={revealed}
              onClick={() => {
                setRevealed(!revealed);
              }}
            >
              {revealed ? 'Hide' : 'Show'} the token
            </button>
          </div>
          <pre tabIndex={0}>curl {new URL('api/me', ROOT).href} -H "Authorization: Bearer $TOKEN"</pre>
        </div>
      </Section>
      <Section title="Appearance">
        <div class="card">
          <Choice
            label="Theme"
            value={chosenTheme.value ?? undefined}
            options={THEMES}
            choose={(choice) => {
              chooseTheme(choice ?? null);
            }}
          />
        </div>
      </Section>
    </div>
  );
}
