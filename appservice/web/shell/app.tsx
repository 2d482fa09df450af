import type { ComponentChildren } from 'preact';
import { useErrorBoundary, useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import type { ProblemName } from '../../src/domain/health.ts';
import { Commons, CommonsContext, useCommons } from '../data/commons.ts';
import type { Session } from '../session/session.ts';
import { counted } from '../ui/format.ts';
import { Logo, Problem } from '../ui/parts.tsx';
import { place } from '../ui/place.ts';
import { Navigation } from './navigation.tsx';
import { VIEWS } from './views.tsx';

function statusOf({ live, relay, problems }: Commons): [tone: string, text: string] {
  if (live.state.value === 'connecting') return ['away', 'Connecting…'];
  if (live.state.value === 'lost') return ['busy', 'Not connected'];
  const has = (name: ProblemName) => problems.data.value?.some((one) => one.name === name);
  if (has('disk_full')) return ['busy', 'Disk full'];
  // The socket is open, but requests fail, as they do when the database is away.
  if (relay.error.value !== null) return ['busy', 'Not answering'];
  if (relay.data.value?.paused) return ['busy', 'Relay paused'];
  if (has('homeserver_hung')) return ['busy', 'Matrix not answering'];
  const count = problems.data.value?.length ?? 0;
  return count === 0 ? ['online', 'Live'] : ['away', `Live, ${counted(count, 'warning')}`];
}

function ConnectionStatus() {
  const commons = useCommons();
  const [tone, text] = statusOf(commons);
  return (
    <>
      <p class="pulse quiet" role="status">
        <span class={`dot ${tone}`} /> {text}
      </p>
      {commons.live.state.value === 'lost' && (
        <p class="outdated">What you see may be out of date. Trying to reconnect…</p>
      )}
    </>
  );
}

/** A view that fails leaves the others within reach. */
function Boundary({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary(reportError) as [unknown, () => void];
  return error ? <Problem message="This view could not be shown." retry={retry} /> : <>{children}</>;
}

export function App({ session }: { session: Session }) {
  const commons = useMemo(() => new Commons(session), [session]);
  const main = useRef<HTMLElement>(null);
  const { view, visit } = place.value;
  const { name, title, View } = VIEWS.find((one) => one.name === view) ?? VIEWS[0];
  useLayoutEffect(() => commons.start(), [commons]);
  useLayoutEffect(() => {
    document.title = `${title} · Consciousness Commons`;
    scrollTo(0, 0);
  }, [title]);
  useLayoutEffect(() => {
    // If the focus was on a link that has gone or is hidden now, it moves to the view.
    const focused = document.activeElement;
    if (visit > 0 && (focused === document.body || !focused?.checkVisibility()))
      main.current?.focus({ preventScroll: true });
  }, [visit]);

  return (
    <CommonsContext.Provider value={commons}>
      <header class="top">
        <button class="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <h1>
          <Logo />{' '}
          <span>
            <span class="optional">Consciousness </span>Commons
          </span>
        </h1>
        <Navigation current={name} />
        <ConnectionStatus />
      </header>
      <main class="view" ref={main} tabIndex={-1}>
        <Boundary key={name}>
          <View />
        </Boundary>
      </main>
    </CommonsContext.Provider>
  );
}
