// A side bar on a wide screen. On a narrow one it is a bar at the bottom, with the later views behind a button.
import { useEffect, useRef, useState } from 'preact/hooks';
import { Icon } from '../ui/icons.tsx';
import { linkTo } from '../ui/place.ts';
import { useWaitingCount } from '../views/waiting/index.tsx';
import { type ViewName, VIEWS } from './views.tsx';

const IN_THE_BAR = 4;

function WaitingBadge() {
  const count = useWaitingCount();
  return count === 0 ? null : <span class="badge">{count > 99 ? '99+' : count}</span>;
}

export function Navigation({ current }: { current: ViewName }) {
  const [isOpen, setOpen] = useState(false);
  const toggle = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (!isOpen) return;
    const listening = new AbortController();
    const close = ({ target }: Event) => {
      if (!toggle.current?.contains(target as Node)) setOpen(false);
    };
    const escape = ({ key }: KeyboardEvent) => {
      if (key !== 'Escape') return;
      setOpen(false);
      toggle.current?.focus();
    };
    addEventListener('click', close, listening);
    addEventListener('keydown', escape, listening);
    return () => {
      listening.abort();
    };
  }, [isOpen]);

  const links = VIEWS.map(({ name, title }) => (
    <a key={name} href={linkTo(name)} aria-current={name === current ? 'page' : undefined}>
      <Icon name={name} />
      {name === 'waiting' ? (
        <>
          <span>
            Waiting<span class="optional"> for you</span>
          </span>
          <WaitingBadge />
        </>
      ) : (
        title
      )}
    </a>
  ));
  return (
    <nav class="views" aria-label="Views">
      {links.slice(0, IN_THE_BAR)}
      <button
        ref={toggle}
        aria-expanded={isOpen}
        onClick={() => {
          setOpen(!isOpen);
        }}
      >
        <Icon name="more" />
        More
      </button>
      <div class="others">{links.slice(IN_THE_BAR)}</div>
    </nav>
  );
}
