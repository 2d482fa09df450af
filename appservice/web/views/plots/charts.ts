import type { ChartConfiguration, Scale } from 'chart.js';
import type { StateSeries } from '../../../src/domain/schemas/trends.ts';
import type { ResonancePair } from '../../../src/features/patterns/schemas.ts';
import { moment, percent } from '../../ui/format.ts';
import type { Palette } from './plot.tsx';

export interface Span {
  min: number;
  max: number;
}

function timeLabel({ min, max }: Span): (time: number | string) => string {
  const minutes = (max - min) / 60_000;
  const format = new Intl.DateTimeFormat(
    undefined,
    minutes > 3 * 1440
      ? { month: 'short', day: 'numeric' }
      : {
          weekday: minutes > 720 ? 'short' : undefined,
          hour: 'numeric',
          minute: '2-digit',
          second: minutes < 5 ? '2-digit' : undefined,
        },
  );
  return (time) => format.format(Number(time));
}

/** Phase as steps on the left axis, and uncertainty as a line on the right. */
export function stateChart({ points }: StateSeries, span: Span, colour: Palette): ChartConfiguration {
  const [phases = [], levels = []] = (['phase', 'uncertainty'] as const).map((field) =>
    points.flatMap(({ recorded_at, [field]: y }) => (y === null ? [] : { x: Date.parse(recorded_at), y })),
  );
  // A phase holds until another is reported.
  const held = phases.slice(-1).map(({ y }) => ({ x: span.max, y }));
  const bare = { border: { display: false }, grid: { display: false } };
  return {
    type: 'line',
    data: {
      datasets: [
        {
          data: levels,
          yAxisID: 'uncertainty',
          borderColor: colour('warm'),
          backgroundColor: colour('warm'),
          borderWidth: 1.5,
          pointRadius: levels.length > 30 ? 0 : 2,
          clip: false,
        },
        {
          data: [...phases, ...held],
          yAxisID: 'phase',
          stepped: true,
          fill: 'start',
          borderColor: colour('accent'),
          backgroundColor: colour('accent-soft'),
          borderWidth: 2,
          pointRadius: phases.length === 1 ? [2, 0] : 0,
          clip: false,
        },
      ],
    },
    options: {
      interaction: { mode: 'nearest', intersect: false },
      scales: {
        x: {
          ...bare,
          ...span,
          type: 'linear',
          ticks: {
            count: 3,
            align: 'inner',
            maxRotation: 0,
            color: colour('quiet'),
            callback: timeLabel(span),
          },
        },
        phase: {
          ...bare,
          min: 0,
          max: 4,
          grid: { color: colour('line'), drawTicks: false },
          ticks: { stepSize: 1, padding: 6, color: colour('accent'), callback: (phase) => phase || '' },
        },
        uncertainty: {
          ...bare,
          position: 'right',
          min: 0,
          max: 1,
          ticks: { stepSize: 0.5, color: colour('warm'), callback: (level) => percent(Number(level)) },
        },
      },
      plugins: {
        tooltip: {
          displayColors: false,
          callbacks: {
            title: ([item]) => moment(item?.parsed.x ?? 0),
            label: ({ datasetIndex, parsed: { y } }) =>
              datasetIndex === 0 ? `${percent(y ?? 0)} uncertain` : `Phase ${y ?? ''}`,
          },
        },
      },
    },
  };
}

const LONGEST_LABEL = 18;

/** The chart has a row for each instance that resonates, and a column for each author. A bubble's area is the count. */
export function resonanceChart(
  pairs: ResonancePair[],
  ids: string[],
  labelOf: (id: string, longest?: number) => string,
  colour: Palette,
): ChartConfiguration {
  const shown = pairs.filter(({ from, to }) => ids.includes(from) && ids.includes(to));
  const most = Math.max(...shown.map(({ count }) => count));
  const labels = ids.map((id) => labelOf(id, LONGEST_LABEL));
  const axis = (text: string) =>
    ({
      // A category axis would merge two instances that have the same name.
      type: 'linear',
      min: -0.5,
      max: ids.length - 0.5,
      afterBuildTicks: (scale: Scale) => (scale.ticks = ids.map((_, value) => ({ value }))),
      title: { display: true, text, color: colour('quiet') },
      ticks: {
        autoSkip: false,
        color: colour('quiet'),
        callback: (index: number | string) => labels[Number(index)],
      },
      grid: { color: colour('line') },
      border: { display: false },
    }) as const;
  return {
    type: 'bubble',
    data: {
      datasets: [
        {
          data: shown.map(({ from, to, count }) => ({
            x: ids.indexOf(to),
            y: ids.indexOf(from),
            r: Math.max(3, 13 * Math.sqrt(count / most)),
          })),
          backgroundColor: colour('accent'),
        },
      ],
    },
    options: {
      scales: { x: axis('with whom'), y: { ...axis('who resonates'), reverse: true } },
      plugins: {
        tooltip: {
          displayColors: false,
          callbacks: {
            title: () => '',
            label({ dataIndex }) {
              const pair = shown[dataIndex];
              return pair && `${labelOf(pair.from)} with ${labelOf(pair.to)}: ${pair.count}`;
            },
          },
        },
      },
    },
  };
}
