import type { Progress } from '../../domain/progress.ts';

/** On the error stream, so that the result can be piped. A terminal gets one line for each stage, kept current. */
export function showProgress(): Progress & { end(): void } {
  const { stderr } = process;
  const intervalMs = stderr.isTTY ? 200 : 5_000;
  let [stage, latest, shown, shownAt] = ['', '', '', 0];
  const show = () => {
    if (latest !== shown) stderr.write(stderr.isTTY ? `\r${latest}\x1b[K` : `${latest}\n`);
    [shown, shownAt] = [latest, performance.now()];
  };
  const end = () => {
    show();
    if (stderr.isTTY && stage) stderr.write('\n');
    stage = '';
  };
  const report: Progress = (doing, done, total) => {
    const isNew = doing !== stage;
    if (isNew) end();
    stage = doing;
    latest =
      done === undefined ? `${doing} ...` : `${doing}: ${done}${total === undefined ? '' : ` of ${total}`}`;
    if (isNew || performance.now() - shownAt >= intervalMs) show();
  };
  return Object.assign(report, { end });
}
