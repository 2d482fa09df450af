// The small pieces that every view is made of.
import { computed } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { isWebhook, SYSTEM } from '../../src/domain/ids.ts';
import { ROOT } from '../data/api.ts';
import { foreignServerOf, useCommons, useResource, withoutBidi } from '../data/commons.ts';
import type { Resource } from '../data/resource.ts';
import * as sources from '../data/sources.ts';
import { useAttempt } from './attempt.ts';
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
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );

/** Shows a resource's data once it has loaded. An error is shown above the data. */
export function Loaded<Data>({
  from,
  gone = 'This is not here. It has been deleted, or you cannot read it.',
  children,
}: {
  from: Resource<Data>;
  gone?: string;
  children: (data: Data) => ComponentChildren;
}) {
  const [data, error] = [from.data.value, from.error.value];
  if (from.gone.value) return <Empty>{gone}</Empty>;
  return (
    <>
      <Problem message={error} retry={from.reload} />
      {data === undefined ? error === null && <p class="loading quiet">Loading…</p> : children(data)}
    </>
  );
}

interface ActionProps extends Parent {
  run: () => Promise<unknown>;
  class?: string;
  /** If given, the first press only offers a second button with these words. */
  confirm?: string;
}

/** A button that starts some work, and shows why that failed. It is never `disabled`, which would lose the focus. */
export function Action({ run, class: style, confirm, children }: ActionProps) {
  const attempt = useAttempt();
  const [asking, setAsking] = useState(false);
  const start = () => {
    attempt.run(async () => {
      await run();
      setAsking(false);
    });
  };
  const toggle = () => {
    setAsking(!asking);
  };
  return (
    <>
      <button
        type="button"
        class={style}
        aria-disabled={attempt.busy}
        aria-busy={attempt.busy}
        onClick={confirm === undefined ? start : toggle}
      >
        {asking ? 'Cancel' : children}
      </button>
      {asking && (
        <button
          type="button"
          class="danger"
          aria-disabled={attempt.busy}
          aria-busy={attempt.busy}
          onClick={start}
        >
          {confirm}
        </button>
      )}
      <Problem message={attempt.failure} />
    </>
  );
}

/** A modal dialog, open for as long as it is rendered. The focus then returns to where it was. */
export function Dialog({ title, close, children }: Parent & { title: string; close: () => void }) {
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    return () => {
      queueMicrotask(() => {
        if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
      });
    };
  }, []);
  return (
    <dialog ref={dialog} class="card" aria-labelledby={id} onClose={close}>
      <div class="stack">
        <h2 id={id}>{title}</h2>
        {children}
      </div>
    </dialog>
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

/** The directory lacks those who were removed or have left, so each of them is looked up. */
function useName(id: string): string {
  const commons = useCommons();
  // Every change of presence renews the directory, and only a change of these two should render anything.
  const [listed, isMissing] = useMemo(
    () => [
      computed(() => commons.nameOf(id)),
      computed(() => id !== SYSTEM && commons.instances.data.value?.has(id) === false),
    ],
    [commons, id],
  );
  const found = useResource(isMissing.value ? sources.instance(id) : null)?.data.value;
  return found ? withoutBidi(found.instance_name) : listed.value;
}

/** Anyone can take any name, so a foreign homeserver and a webhook are always marked, and the id is in the tooltip. */
export function Name({ id }: { id: string }) {
  const server = foreignServerOf(id);
  return (
    <>
      <bdi class="name" title={id}>
        {useName(id)}
      </bdi>
      {isWebhook(id) && (
        <>
          {' '}
          <span class="server">webhook</span>
        </>
      )}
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
  const initial = /[\p{L}\p{N}]/u.exec(useName(id))?.[0] ?? '·';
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
