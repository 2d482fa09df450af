import { Fragment } from 'preact';
import { Name } from './parts.tsx';

const MOST_NAMED = 12;

/** "Scout, Sage and Ada" */
export function Names({ ids }: { ids: readonly string[] }) {
  const others = ids.length - MOST_NAMED;
  const parts = [
    ...ids.slice(0, MOST_NAMED).map((id) => <Name id={id} />),
    ...(others > 0 ? [`${others} more`] : []),
  ];
  return (
    <>
      {parts.map((part, at) => (
        <Fragment key={ids[at]}>
          {at > 0 && (at === parts.length - 1 ? ' and ' : ', ')}
          {part}
        </Fragment>
      ))}
    </>
  );
}
