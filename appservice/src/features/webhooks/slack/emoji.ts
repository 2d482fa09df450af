/** The short codes that alerts and builds commonly use. A workspace can define its own, so others stay as they are. */
const EMOJI = new Map(
  Object.entries({
    '+1': '👍',
    '-1': '👎',
    bell: '🔔',
    blue_book: '📘',
    boom: '💥',
    bug: '🐛',
    chart_with_downwards_trend: '📉',
    chart_with_upwards_trend: '📈',
    construction: '🚧',
    exclamation: '❗',
    fire: '🔥',
    green_book: '📗',
    heavy_check_mark: '✔️',
    hourglass: '⌛',
    information_source: 'ℹ️',
    large_blue_circle: '🔵',
    large_green_circle: '🟢',
    large_orange_circle: '🟠',
    large_yellow_circle: '🟡',
    link: '🔗',
    lock: '🔒',
    mag: '🔍',
    memo: '📝',
    no_bell: '🔕',
    no_entry: '⛔',
    package: '📦',
    question: '❓',
    red_circle: '🔴',
    rocket: '🚀',
    rotating_light: '🚨',
    tada: '🎉',
    thumbsup: '👍',
    warning: '⚠️',
    wave: '👋',
    white_check_mark: '✅',
    x: '❌',
    zap: '⚡',
  }),
);

export const withEmoji = (text: string): string =>
  text.replace(/(?<!\w):([\w+-]{1,40}):(?!\w)/g, (code, name: string) => EMOJI.get(name) ?? code);

const NAMED_COLOURS = new Map(Object.entries({ good: '🟢', warning: '🟡', danger: '🔴' }));

/** An attachment's colour is often all that tells a firing alert from a resolved one. Other colours give nothing. */
export function dotFor(colour: string): string {
  const [, ...parts] = /^#?([\da-f]{2})([\da-f]{2})([\da-f]{2})$/i.exec(colour) ?? [];
  const [red = 0, green = 0, blue = 0] = parts.map((part) => parseInt(part, 16));
  if (red > 1.5 * green && red > 1.5 * blue) return '🔴';
  if (green > 1.2 * red && green > blue) return '🟢';
  return Math.min(red, green) > 1.5 * blue ? '🟡' : (NAMED_COLOURS.get(colour) ?? '');
}
