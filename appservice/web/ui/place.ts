// The view and its settings live in the address's fragment, so links and the back button work.
import { signal } from '@preact/signals';
import { type Query, queryString } from '../data/api.ts';

function read() {
  const [view = '', query] = location.hash.replace(/^#\/?/, '').split('?');
  return { view, params: new URLSearchParams(query) };
}

export const place = signal(read());
addEventListener('hashchange', () => (place.value = read()));

export const param = (name: string): string | undefined => place.value.params.get(name) || undefined;

export const linkTo = (view: string, query: Query = {}): string =>
  `#/${view}?${queryString(query)}`.replace(/\?$/, '');

export function goTo(view: string, query: Query): void {
  location.hash = linkTo(view, query);
}
