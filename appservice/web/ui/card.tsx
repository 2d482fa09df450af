import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

interface Props {
  class?: string;
  children: ComponentChildren;
}

/**
 * A list item whose buttons come and go as it is acted on. Once it is pressed it does not shrink, so that a second tap
 * cannot land on the next item. If the focused button goes, the card takes the focus.
 */
export function Card({ class: style = 'card stack tight', children }: Props) {
  const card = useRef<HTMLLIElement>(null);
  useLayoutEffect(() => {
    const element = card.current;
    if (!element) return;
    let focused: EventTarget | null = null;
    const listening = new AbortController();
    const { signal } = listening;
    const watcher = new MutationObserver(() => {
      if (!(focused instanceof Node) || focused.isConnected) return;
      focused = null;
      if (document.activeElement === document.body) element.focus({ preventScroll: true });
    });
    watcher.observe(element, { childList: true, subtree: true });
    element.addEventListener('focusin', ({ target }) => (focused = target), { signal });
    element.addEventListener(
      'pointerdown',
      ({ target }) => {
        const isButton = target instanceof Element && target.closest('button') !== null;
        element.style.minHeight = isButton ? `${element.offsetHeight}px` : '';
      },
      { signal },
    );
    return () => {
      watcher.disconnect();
      listening.abort();
    };
  }, []);
  return (
    <li ref={card} class={style} tabIndex={-1}>
      {children}
    </li>
  );
}
