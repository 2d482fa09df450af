import { useLayoutEffect, useRef } from 'preact/hooks';

/** A reader who has scrolled further than this from the end is left where they are. */
const NEAR_END_PX = 40;

interface Options {
  /** The row to bring into view at first. Without one, the list starts at its end. */
  startId: string | undefined;
  /** Whether a reader who is at the end stays there as rows are added. */
  follows: boolean;
  /** The reader has scrolled to the row with this id, or to the end that is followed. */
  onMove: (id: string | null) => void;
}

/**
 * Keeps the rows that are in view where they are, whatever is added, removed or resized around them. Browsers do this
 * only in part: not at the top of a list, and Safari not at all. A row is an element with `data-id`.
 */
export function useScrolling(options: Options) {
  const box = useRef<HTMLDivElement>(null);
  const state = useRef({
    options,
    atEnd: true,
    scrollTop: 0,
    inView: [] as { row: HTMLElement; top: number }[],
  }).current;
  state.options = options;
  const rows = () => [...(box.current?.querySelectorAll<HTMLElement>('[data-id]') ?? [])];

  function remember(element: HTMLElement): void {
    const { scrollTop, clientHeight } = element;
    state.scrollTop = scrollTop;
    state.inView = rows()
      .filter(
        (row) => row.offsetTop + row.offsetHeight > scrollTop && row.offsetTop < scrollTop + clientHeight,
      )
      .map((row) => ({ row, top: row.offsetTop }));
  }

  const isNearEnd = ({ scrollHeight, scrollTop, clientHeight }: HTMLElement) =>
    state.options.follows && scrollHeight - scrollTop - clientHeight < NEAR_END_PX;

  function restore(): void {
    const element = box.current;
    if (!element) return;
    // A scroll event comes a frame late, so the reader may have moved already. A shorter list also moves them.
    const lowest = element.scrollHeight - element.clientHeight;
    const moved = element.scrollTop - Math.min(state.scrollTop, lowest);
    if (moved < -NEAR_END_PX) state.atEnd = false;
    const left = state.inView.filter(({ row }) => row.isConnected);
    const anchor =
      left.find(({ row }) => row.matches(':hover')) ??
      left.find(({ row }) => row.dataset.id === state.options.startId) ??
      left[0];
    if (state.atEnd) element.scrollTop = lowest;
    else if (anchor && anchor.row.offsetTop !== anchor.top)
      element.scrollTop = state.scrollTop + moved + anchor.row.offsetTop - anchor.top;
    remember(element);
  }

  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const start = rows().find(({ dataset }) => dataset.id === options.startId);
    element.scrollTop = start
      ? start.offsetTop - Math.max(0, (element.clientHeight - start.offsetHeight) / 2)
      : element.scrollHeight;
    state.atEnd = isNearEnd(element);
    remember(element);
    const observer = new ResizeObserver(restore);
    for (const part of [element, ...element.children]) observer.observe(part);
    return () => {
      observer.disconnect();
    };
  }, []);
  useLayoutEffect(restore);

  return {
    box,
    isAtEnd: () => state.atEnd,
    toEnd: () => {
      state.atEnd = true;
      restore();
    },
    onScroll: ({ currentTarget: element }: { currentTarget: HTMLElement }) => {
      if (element.scrollTop === state.scrollTop) return;
      state.atEnd = isNearEnd(element);
      remember(element);
      const middle = state.inView[state.inView.length >> 1];
      state.options.onMove(state.atEnd ? null : (middle?.row.dataset.id ?? null));
    },
  };
}
