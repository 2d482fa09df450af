// Loaded into a replica before its own code. Its time of day is off by the milliseconds in a file.
import { readFileSync } from 'node:fs';

const file = String(process.env.CLOCK_SHIFT_FILE);
let shift = 0;
const read = () => {
  shift = Number(readFileSync(file, 'utf8'));
};
read();
setInterval(read, 100).unref();

const realNow = Date.now;
Date.now = () => realNow() + shift;
globalThis.Date = new Proxy(Date, {
  construct(target, /** @type {unknown[]} */ args, newTarget) {
    /** @type {unknown} */
    const date = Reflect.construct(target, args.length === 0 ? [Date.now()] : args, newTarget);
    return /** @type {Date} */ (date);
  },
});
