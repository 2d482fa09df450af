// What a person has typed and not yet sent. It outlasts a closed form, a reload and an expired session.
import { type Signal, signal } from '@preact/signals';
import { newKey } from '../data/api.ts';
import { useCommons } from '../data/commons.ts';
import { parseStored, readStored, removeStored, writeStored } from '../session/storage.ts';

type Fields = Record<string, string>;

const prefixOf = (me: string): string => `commons.draft ${me} `;

/** Each draft as it is stored. They are also held here, for a browser that denies storage. */
const drafts = new Map<string, Signal<string | null>>();

addEventListener('storage', ({ key, newValue }) => {
  const draft = drafts.get(key ?? '');
  if (draft) draft.value = newValue;
});

export function forgetDrafts(me: string): void {
  drafts.clear();
  removeStored(prefixOf(me));
}

export interface Draft<Value extends Fields> {
  readonly value: Value;
  /** An idempotency key. It changes only with the draft, so a draft that is sent twice is saved once. */
  readonly key: string;
  readonly isEmpty: boolean;
  set: (change: Partial<Value>) => void;
  clear: () => void;
  /** The properties that bind a form's control to a field. */
  field: (name: keyof Value & string) => {
    name: string;
    value: string;
    onInput: (event: { currentTarget: { value: string } }) => void;
  };
}

export function useDraft<Value extends Fields>(name: string, blank: Value): Draft<Value> {
  const storageKey = prefixOf(useCommons().me) + name;
  const stored = drafts.get(storageKey) ?? signal(readStored(storageKey));
  drafts.set(storageKey, stored);
  const save = (text: string | null) => {
    writeStored(storageKey, (stored.value = text));
  };
  const read = () =>
    Object(parseStored(stored.value)) as { key?: unknown; value?: Record<string, unknown> | null };

  const draft: Draft<Value> = {
    get value() {
      const kept = Object.entries(read().value ?? {}).filter(
        ([field, text]) => field in blank && typeof text === 'string',
      );
      return { ...blank, ...Object.fromEntries(kept) };
    },
    get key() {
      const { key } = read();
      return typeof key === 'string' ? key : newKey();
    },
    get isEmpty() {
      return Object.entries(draft.value).every(([field, text]) => text === blank[field]);
    },
    set(change) {
      save(JSON.stringify({ key: newKey(), value: { ...draft.value, ...change } }));
      if (draft.isEmpty) save(null);
    },
    clear() {
      save(null);
    },
    field: (field) => ({
      name: field,
      value: draft.value[field] ?? '',
      onInput({ currentTarget }) {
        draft.set({ [field]: currentTarget.value } as Partial<Value>);
      },
    }),
  };
  return draft;
}
