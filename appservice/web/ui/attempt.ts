import { useState } from 'preact/hooks';
import { messageOf } from '../data/api.ts';

/** Runs an action that a person starts. It ignores a second start while one is running, and keeps the error to show. */
export function useAttempt() {
  const [state, setState] = useState<{ busy: boolean; failure: string | null }>({
    busy: false,
    failure: null,
  });
  const run = (work: () => Promise<unknown>): void => {
    if (state.busy) return;
    setState({ busy: true, failure: null });
    void work()
      .then(() => null, messageOf)
      .then((failure) => {
        setState({ busy: false, failure });
      });
  };
  return { ...state, run };
}
