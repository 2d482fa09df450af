import { useEffect, useMemo, useRef } from 'preact/hooks';
import { Commons, CommonsContext, useCommons } from '../data/commons.ts';
import type { Session } from '../session/session.ts';
import { Account } from '../views/account.tsx';
import { Now } from '../views/now.tsx';
import { Patterns } from '../views/patterns.tsx';
import { Plots } from '../views/plots.tsx';
import { Replay } from '../views/replay.tsx';
import { Search } from '../views/search.tsx';
import { Tasks } from '../views/tasks.tsx';
import { Logo } from './parts.tsx';
import { linkTo, place } from './place.ts';

const VIEWS = [
  ['now', 'Now', Now],
  ['patterns', 'Patterns', Patterns],
  ['plots', 'Plots', Plots],
  ['search', 'Search', Search],
  ['tasks', 'Tasks', Tasks],
  ['replay', 'Replay', Replay],
  ['account', 'Account', Account],
] as const;

function ConnectionStatus() {
  const { live, relay } = useCommons();
  const [tone, text] = !live.connected.value
    ? ['away', 'Connecting…']
    : relay.data.value?.paused
      ? ['busy', 'Relay paused']
      : ['online', 'Live'];
  return (
    <p class="pulse quiet" role="status">
      <span class={`dot ${tone}`} /> {text}
    </p>
  );
}

export function App({ session }: { session: Session }) {
  const commons = useMemo(() => new Commons(session), [session]);
  const main = useRef<HTMLElement>(null);
  const [current, title, View] = VIEWS.find(([name]) => name === place.value.view) ?? VIEWS[0];
  useEffect(() => commons.start(), [commons]);
  useEffect(() => {
    document.title = `${title} · Consciousness Commons`;
    // If the focus was on a link in the previous view, it is lost, so it moves to the new view.
    if (document.activeElement === document.body && place.value.view !== '')
      main.current?.focus({ preventScroll: true });
  }, [title]);

  return (
    <CommonsContext.Provider value={commons}>
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header class="top">
        <h1>
          <Logo /> Consciousness Commons
        </h1>
        <nav aria-label="Views">
          {VIEWS.map(([name, label]) => (
            <a key={name} href={linkTo(name)} aria-current={name === current ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <ConnectionStatus />
      </header>
      <main class="view" ref={main} tabIndex={-1}>
        <View />
      </main>
    </CommonsContext.Provider>
  );
}
