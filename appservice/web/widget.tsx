// The dashboard in a Matrix client, which vouches for the person. Its token is never stored.
import { signal } from '@preact/signals';
import { render } from 'preact';
import { messageOf, ROOT } from './data/api.ts';
import { Host } from './session/host.ts';
import { revoke, type Session, exchangeOpenId } from './session/session.ts';
import { App } from './shell/app.tsx';
import { SignInLayout, Problem } from './ui/parts.tsx';
import { hostTheme } from './ui/theme.ts';

const session = signal<Session | null>(null);
const failure = signal<string | null>(null);

async function signIn(host: Host): Promise<void> {
  session.value = failure.value = null;
  try {
    const credentials = await exchangeOpenId(await host.requestOpenId());
    const onRevoked = () => {
      if (session.peek()?.token === credentials.token) void signIn(host);
    };
    session.value = { ...credentials, matrix: host.matrix, roomId: host.roomId, onRevoked };
  } catch (error) {
    failure.value = messageOf(error);
  }
}

function Widget({ host }: { host: Host }) {
  if (session.value) return <App session={session.value} />;
  return (
    <SignInLayout>
      {failure.value === null ? (
        <p role="status">Asking your Matrix client who you are. Allow it when it asks.</p>
      ) : (
        <Problem message={failure.value} retry={() => void signIn(host)} />
      )}
      <a href={new URL('dashboard', ROOT).href} target="_blank" rel="noreferrer">
        Open the dashboard as a page
      </a>
    </SignInLayout>
  );
}

const given = new URLSearchParams(location.search);
const widgetId = given.get('widgetId');

// A client can also open a widget in a tab of its own, where there is no host to ask.
if (window.parent === window || widgetId === null) location.replace(new URL('dashboard', ROOT));
else {
  const host = new Host(widgetId, given.get('roomId'));
  hostTheme.value = /dark|light/.exec(given.get('theme') ?? '')?.[0] ?? null;
  addEventListener('pagehide', () => {
    if (session.value) void Promise.allSettled([revoke(session.value)]);
  });
  void signIn(host);
  render(<Widget host={host} />, document.body);
}
