import type { ComponentChildren } from 'preact';
import type { List } from '../data/api.ts';
import type { Resource } from '../data/resource.ts';
import { Empty, Loaded } from './parts.tsx';
import { useHold, useSteady } from './steady.ts';

interface Props<Item> {
  from: Resource<List<Item>>;
  layout: string;
  empty: ComponentChildren;
  idOf: (item: Item) => string;
  /** Must return an `li` with a key. */
  children: (item: Item) => ComponentChildren;
  /** If given, a row that leaves the list keeps its place. `last` is out of date, so the row must read its own data. */
  departed?: (last: Item) => ComponentChildren;
}

function Rows<Item>({ items, layout, empty, idOf, children, departed }: Props<Item> & { items: Item[] }) {
  const { isHeld, handlers } = useHold();
  const rows = useSteady(items, idOf, { isHeld, keepsDeparted: departed !== undefined });
  return rows.length === 0 ? (
    <Empty>{empty}</Empty>
  ) : (
    <ul class={layout} {...handlers}>
      {rows.map(({ item, hasLeft }) => (hasLeft ? departed?.(item) : children(item)))}
    </ul>
  );
}

/** A paged list whose rows keep their order while the person is using them. */
export const Listing = <Item,>(props: Props<Item>) => (
  <Loaded from={props.from}>
    {({ items, more }) => (
      <>
        <Rows key={props.from.source.key} {...props} items={items} />
        {more && (
          <button class="more" onClick={props.from.extend}>
            Show more
          </button>
        )}
      </>
    )}
  </Loaded>
);
