/** This signal makes `commons up` and `commons serve` read their lists of servers again. */
export const RELOAD_SIGNAL = 'SIGUSR2';

/**
 * Aborts when the process is asked to stop. Repeats are ignored, because one Ctrl-C arrives up to
 * three times: from the terminal, from npm and from the launcher.
 */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      controller.abort();
    });
  }
  // The signal may mean that the terminal has closed. A failed write must not interrupt the shutdown.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  return controller.signal;
}

export function whenAborted(signal: AbortSignal): Promise<undefined> {
  return new Promise((resolve) => {
    const done = () => {
      resolve(undefined);
    };
    if (signal.aborted) done();
    else signal.addEventListener('abort', done, { once: true });
  });
}
