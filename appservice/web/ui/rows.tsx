import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Empty } from './parts.tsx';
import { type Row, useHold, useSteady } from './steady.ts';

interface Props<Item> {
  items: Item[];
  idOf: (item: Item) => string;
  layout: string;
  empty: ComponentChildren;
  /** How many are shown at first, and with each "Show more". */
  step: number;
  /** A row that leaves `items` stays in any case while the list is in use. With this it stays for good. */
  keepsDeparted?: boolean;
  /** Must return an `li` with a key. */
  children: (row: Row<Item>) => ComponentChildren;
}

/** Like `Listing`, for a list that the page makes from what it has already loaded. */
export function Rows<Item>({ items, idOf, layout, empty, step, keepsDeparted, children }: Props<Item>) {
  const { isHeld, handlers } = useHold();
  const [most, setMost] = useState(step);
  const rows = useSteady(items, idOf, { isHeld, keepsDeparted: keepsDeparted ?? isHeld });
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <>
      <ul class={layout} {...handlers}>
        {rows.slice(0, most).map(children)}
      </ul>
      {rows.length > most && (
        <button
          class="more"
          onClick={() => {
            setMost(most + step);
          }}
        >
          Show more
        </button>
      )}
    </>
  );
}
