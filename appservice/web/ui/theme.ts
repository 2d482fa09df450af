import { computed, effect, signal } from '@preact/signals';
import { recall, remember } from '../session/storage.ts';

const KEY = 'commons.theme';
const system = matchMedia('(prefers-color-scheme: dark)');
const systemIsDark = signal(system.matches);
system.addEventListener('change', () => (systemIsDark.value = system.matches));

export const chosenTheme = signal(recall(KEY));
/** That of the Matrix client around a widget. */
export const hostTheme = signal<string | null>(null);
export const theme = computed(
  () => chosenTheme.value ?? hostTheme.value ?? (systemIsDark.value ? 'dark' : 'light'),
);

export function chooseTheme(choice: string | null): void {
  chosenTheme.value = choice;
  remember(KEY, choice);
}

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});
