interface Corkable {
  readonly writableCorked: number;
  cork(): void;
  uncork(): void;
}

/** Lets all that is written to a connection before the next wait share one system call. */
export function corkForThisTick(stream: Corkable): void {
  if (stream.writableCorked > 0) return;
  stream.cork();
  process.nextTick(() => {
    stream.uncork();
  });
}
