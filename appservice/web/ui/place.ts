// The view and its settings live in the address's fragment, so links, Back and a reload keep them.
import { signal } from '@preact/signals';
import { type Query, queryString } from '../data/api.ts';

/** The names that views had in earlier releases. */
const RENAMED = new Map([
  ['now', 'agents'],
  ['patterns', 'library'],
]);

let visits = 0;

function read() {
  const [, view = '', query] = /^#?\/?([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  return { view: RENAMED.get(view) ?? view, params: new URLSearchParams(query), visit: visits++ };
}

/** `visit` changes with each step, also one to the same address. */
export const place = signal(read());
addEventListener('hashchange', () => (place.value = read()));

export const param = (name: string): string | undefined => place.value.params.get(name) || undefined;

export const linkTo = (view: string, query: Query = {}): string =>
  `#/${view}?${queryString(query)}`.replace(/\?$/, '');

export const linkToMessage = (message: string, channel?: string): string =>
  linkTo('talk', { channel, message });

export function goTo(view: string, query: Query): void {
  const hash = linkTo(view, query);
  if (hash === location.hash) place.value = read();
  else location.hash = hash;
}

/** Like `goTo`, but Back skips the place that is left. */
export function replacePlace(view: string, query: Query): void {
  history.replaceState(null, '', linkTo(view, query));
  place.value = read();
}

/** Notes in the address how far the person has come within a visit. The view stays as it is. */
export function notePosition(visit: number, change: Query): void {
  const { view, params, visit: current } = place.peek();
  if (visit === current)
    history.replaceState(null, '', linkTo(view, { ...Object.fromEntries(params), ...change }));
}
