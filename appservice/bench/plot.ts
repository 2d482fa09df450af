// Draws the share of deliveries that took at most so long, as SVG.
import { percentile } from './scenario.ts';

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [720, 300, 50, 690, 40, 250];
const DECADES = [1, 10, 100, 1000, 10_000, 100_000];
const COLOURS = ['#777777', '#0b6bcb', '#c2410c'];

const x = (ms: number) =>
  (LEFT + (Math.log10(Math.max(1, ms)) / (DECADES.length - 1)) * (RIGHT - LEFT)).toFixed(1);
const y = (percent: number) => (BOTTOM - (percent / 100) * (BOTTOM - TOP)).toFixed(1);

export function drawLatencies(series: Record<string, number[]>): string {
  const grid = [
    ...DECADES.map(
      (ms) =>
        `<path d="M${x(ms)} ${TOP}V${BOTTOM}" stroke="#ddd"/><text x="${x(ms)}" y="${BOTTOM + 18}" text-anchor="middle">${ms < 1000 ? `${ms} ms` : `${ms / 1000} s`}</text>`,
    ),
    ...[0, 50, 100].map(
      (percent) =>
        `<path d="M${LEFT} ${y(percent)}H${RIGHT}" stroke="#ddd"/><text x="${LEFT - 6}" y="${y(percent - 2)}" text-anchor="end">${percent}%</text>`,
    ),
  ];
  const curves = Object.entries(series).map(([name, times], index) => {
    const points = Array.from(
      { length: 99 },
      (_, step) => `${x(percentile(times, step + 1))},${y(step + 1)}`,
    );
    const colour = COLOURS[index] ?? 'black';
    return (
      `<polyline points="${points.join(' ')}" fill="none" stroke="${colour}" stroke-width="2.5"/>` +
      `<text x="${LEFT + index * 210}" y="24" fill="${colour}" font-weight="bold">${name}: median ${percentile(times, 50).toFixed(1)} ms</text>`
    );
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
${[...grid, ...curves].join('\n')}
<text x="${WIDTH / 2}" y="${HEIGHT - 10}" text-anchor="middle">Share of deliveries to 100 listeners that took at most this long</text>
</svg>
`;
}
