// A list that reorders itself can put another row's button under a finger. These hooks keep rows where they are.
import { useEffect, useRef, useState } from 'preact/hooks';

/** A finger does not hover, so a list counts as in use for this long after a touch. */
const LINGER_MS = 3_000;

/** Spread `handlers` on an element. It is held while the pointer or the keyboard's focus is in it, and a little longer. */
export function useHold() {
  const [isHeld, setHeld] = useState(false);
  const timer = useRef<number>(undefined);
  useEffect(
    () => () => {
      clearInterval(timer.current);
    },
    [],
  );
  const hold = ({ currentTarget: element }: { currentTarget: HTMLElement }) => {
    setHeld(true);
    clearInterval(timer.current);
    // No event says that the focused element was removed, so this looks. After a touch, `:hover` sticks.
    timer.current = window.setInterval(() => {
      const isHovered = matchMedia('(hover: hover)').matches && element.matches(':hover');
      if (isHovered || element.querySelector(':focus-visible')) return;
      clearInterval(timer.current);
      setHeld(false);
    }, LINGER_MS);
  };
  return { isHeld, handlers: { onPointerEnter: hold, onPointerDown: hold, onFocusIn: hold } };
}

export interface Row<Item> {
  id: string;
  item: Item;
  /** It has left the list, and `item` is how it last was. */
  hasLeft: boolean;
}

/** The items in their own order, or while `isHeld` in the order that they had, with new ones last. */
export function useSteady<Item>(
  items: Item[],
  idOf: (item: Item) => string,
  { isHeld, keepsDeparted = false }: { isHeld: boolean; keepsDeparted?: boolean },
): Row<Item>[] {
  const shown = useRef<Row<Item>[]>([]);
  const fresh = new Map(items.map((item) => [idOf(item), { id: idOf(item), item, hasLeft: false }]));
  const before = shown.current.flatMap(
    (row) => fresh.get(row.id) ?? (keepsDeparted ? { ...row, hasLeft: true } : []),
  );
  if (isHeld) shown.current = [...new Set([...before, ...fresh.values()])];
  else {
    shown.current = [...fresh.values()];
    for (const [at, row] of before.entries()) if (row.hasLeft) shown.current.splice(at, 0, row);
  }
  return shown.current;
}
