import {
  BubbleController,
  Chart,
  type ChartConfiguration,
  Filler,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
} from 'chart.js';
import { useEffect, useRef } from 'preact/hooks';
import { theme } from '../../ui/theme.ts';

Chart.register(BubbleController, Filler, LinearScale, LineController, LineElement, PointElement, Tooltip);
Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.font = { ...Chart.defaults.font, family: 'system-ui, sans-serif', size: 11 };

/** Gives one of the style sheet's colours, which a canvas cannot refer to. */
export type Palette = (name: 'accent' | 'accent-soft' | 'warm' | 'quiet' | 'line') => string;

interface Props {
  /** Describes the plot in words, for screen readers. */
  label: string;
  height: number;
  draw: (colour: Palette) => ChartConfiguration;
  /** It is drawn again when one of these changes. */
  keys: unknown[];
}

export function Plot({ label, height, draw, keys }: Props) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const chart = useRef<Chart | null>(null);
  useEffect(() => {
    if (!canvas.current) return;
    const style = getComputedStyle(canvas.current);
    const configuration = draw((name) => style.getPropertyValue(`--${name}`));
    if (chart.current) {
      Object.assign(chart.current, { data: configuration.data, options: configuration.options }).update();
    } else chart.current = new Chart(canvas.current, configuration);
  }, [theme.value, ...keys]);
  useEffect(() => () => chart.current?.destroy(), []);
  return (
    <div class="plot" style={{ height: `${height}px` }}>
      <canvas ref={canvas} role="img" aria-label={label} />
    </div>
  );
}
