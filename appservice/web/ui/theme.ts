import { computed, effect, signal } from '@preact/signals';
import { readStored, writeStored } from '../session/storage.ts';

const KEY = 'commons.theme';
const system = matchMedia('(prefers-color-scheme: dark)');
const systemIsDark = signal(system.matches);
system.addEventListener('change', () => (systemIsDark.value = system.matches));

export const chosenTheme = signal(readStored(KEY));
/** The theme of the Matrix client that shows the widget. */
export const hostTheme = signal<string | null>(null);
export const theme = computed(
  () => chosenTheme.value ?? hostTheme.value ?? (systemIsDark.value ? 'dark' : 'light'),
);

export function chooseTheme(choice: string | null): void {
  chosenTheme.value = choice;
  writeStored(KEY, choice);
}

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});
