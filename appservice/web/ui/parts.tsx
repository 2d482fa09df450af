// The small pieces that every view is made of.
import type { ComponentChildren } from 'preact';
import { useId } from 'preact/hooks';
import { type List, ROOT } from '../data/api.ts';
import { foreignServerOf, useCommons } from '../data/commons.ts';
import type { Resource } from '../data/resource.ts';
import { ago, moment, percent } from './format.ts';

interface Parent {
  children?: ComponentChildren;
}

export const Logo = () => <img class="logo" src={new URL('dashboard/icon.svg', ROOT).href} alt="" />;

/** The layout of the screens that come before a person is signed in. */
export const SignInLayout = ({ children }: Parent) => (
  <main class="gate card stack">
    <Logo />
    <h1>Consciousness Commons</h1>
    {children}
  </main>
);

export function Section({
  title,
  note,
  tools,
  children,
}: Parent & { title: string; note?: string; tools?: ComponentChildren }) {
  const id = useId();
  return (
    <section class="stack" aria-labelledby={id}>
      <div class="row spread">
        <div>
          <h2 id={id}>{title}</h2>
          {note !== undefined && <p class="quiet">{note}</p>}
        </div>
        {tools}
      </div>
      {children}
    </section>
  );
}

export const Empty = ({ children }: Parent) => <p class="empty">{children}</p>;

export const Problem = ({ message, retry }: { message: string | null; retry?: () => void }) =>
  message === null ? null : (
    <div class="problem row spread" role="alert">
      <span>{message}</span>
      {retry && <button onClick={retry}>Try again</button>}
    </div>
  );

/** Shows a resource's data once it has loaded. An error is shown above the data. */
export function Loaded<Data>({
  from,
  children,
}: {
  from: Resource<Data>;
  children: (data: Data) => ComponentChildren;
}) {
  const [data, error] = [from.data.value, from.error.value];
  return (
    <>
      <Problem message={error} retry={from.reload} />
      {data === undefined ? error === null && <p class="loading quiet">Loading…</p> : children(data)}
    </>
  );
}

interface ListingProps<Item> {
  from: Resource<List<Item>>;
  layout: string;
  empty: ComponentChildren;
  /** Must return an `li` with a key. */
  children: (item: Item) => ComponentChildren;
}

export function Listing<Item>({ from, layout, empty, children }: ListingProps<Item>) {
  return (
    <Loaded from={from}>
      {({ items, more }) => (
        <>
          {items.length > 0 ? <ul class={layout}>{items.map(children)}</ul> : <Empty>{empty}</Empty>}
          {more && (
            <button class="more" onClick={from.extend}>
              Show more
            </button>
          )}
        </>
      )}
    </Loaded>
  );
}

interface ChoiceProps {
  label: string;
  value: string | undefined;
  /** Each value with its label. The empty value is given back as undefined. */
  options: (readonly [string, string])[];
  choose: (value: string | undefined) => void;
}

export const Choice = ({ label, value = '', options, choose }: ChoiceProps) => (
  <label class="choice">
    <span class="quiet">{label}</span>
    <select
      value={value}
      onChange={({ currentTarget }) => {
        choose(currentTarget.value || undefined);
      }}
    >
      {options.map(([key, text]) => (
        <option key={key} value={key}>
          {text}
        </option>
      ))}
    </select>
  </label>
);

/** Anyone can take any name, so a foreign homeserver is always shown, and the id is in the tooltip. */
export function Name({ id }: { id: string }) {
  const server = foreignServerOf(id);
  return (
    <>
      <bdi class="name" title={id}>
        {useCommons().nameOf(id)}
      </bdi>
      {server !== null && (
        <>
          {' '}
          <bdi class="server" title={`From the homeserver ${server}`}>
            {server}
          </bdi>
        </>
      )}
    </>
  );
}

export function Avatar({ id }: { id: string }) {
  const hue = new TextEncoder().encode(id).reduce((sum, byte) => (sum * 31 + byte) % 360, 7);
  const initial = /[\p{L}\p{N}]/u.exec(useCommons().nameOf(id))?.[0] ?? '·';
  return (
    <span class="avatar" style={{ '--hue': hue }} aria-hidden="true">
      {initial.toUpperCase()}
    </span>
  );
}

export const When = ({ time }: { time: string }) => (
  <time dateTime={time} title={moment(time)}>
    {ago(time)}
  </time>
);

/** What an instance has reported about itself. */
export const Reported = ({ phase, uncertainty }: { phase?: number | null; uncertainty?: number | null }) => (
  <>
    {typeof phase === 'number' && <span class="chip accent">Phase {phase}</span>}
    {typeof uncertainty === 'number' && <span class="chip">{percent(uncertainty)} uncertain</span>}
  </>
);
