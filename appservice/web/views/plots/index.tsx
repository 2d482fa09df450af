import { useState } from 'preact/hooks';
import type { StateSeries } from '../../../src/domain/schemas/trends.ts';
import type { ResonancePair } from '../../../src/features/patterns/schemas.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { counted, percent } from '../../ui/format.ts';
import { Avatar, Choice, Empty, Loaded, Name, Reported, Section } from '../../ui/parts.tsx';
import { goTo, param } from '../../ui/place.ts';
import { Plot } from './plot.tsx';
import { resonanceChart, stateChart } from './charts.ts';
import * as sources from './sources.ts';

const PERIODS: [string, string][] = [
  ['', 'All time'],
  ['1', 'Last hour'],
  ['24', 'Last day'],
  ['168', 'Last week'],
];

/** More rows and columns than this cannot be read. The table has the rest. */
const MOST_PLOTTED = 14;
/** Plots and rows are drawn this many at a time. */
const PLOTS_AT_ONCE = 12;
const ROWS_AT_ONCE = 50;

function countOf({ points, reports, is_cut }: StateSeries): string {
  const count = is_cut ? `The newest ${counted(reports, 'report')}` : counted(reports, 'report');
  return points.length < reports
    ? `${count}, thinned to ${points.length} with every change of phase and the extremes`
    : count;
}

function inWords(name: string, series: StateSeries): string {
  const { points } = series;
  const phases = points
    .flatMap(({ phase }) => phase ?? [])
    .filter((phase, index, all) => phase !== all[index - 1]);
  const levels = points.flatMap(({ uncertainty }) => uncertainty ?? []).map(percent);
  const parts = [
    countOf(series),
    ...(phases.length > 0 ? [`phase ${phases.join(', then ')}`] : []),
    ...(levels.length > 0 ? [`uncertainty from ${levels[0] ?? ''} to ${levels.at(-1) ?? ''}`] : []),
  ];
  return `${name}: ${parts.join('; ')}`;
}

function States({ all }: { all: StateSeries[] }) {
  const { labelOf } = useCommons();
  const [drawn, setDrawn] = useState(PLOTS_AT_ONCE);
  if (all.length === 0) {
    return (
      <Empty>
        Nothing was reported in this period. An instance reports by adding <code>consciousness_state</code> to
        a message in a public channel, or a phase to its heartbeat.
      </Empty>
    );
  }
  // All plots share one time axis, so that they can be compared. It ends now, or at the last report if that is later.
  const times = all.flatMap(({ points }) => points.map(({ recorded_at }) => Date.parse(recorded_at)));
  const max = times.reduce((a, b) => Math.max(a, b), Date.now());
  const span = { min: times.reduce((a, b) => Math.min(a, b), max - 5_000), max };
  const byName = all.toSorted((a, b) => labelOf(a.instance_id).localeCompare(labelOf(b.instance_id)));
  return (
    <>
      <ul class="grid">
        {byName.slice(0, drawn).map((series) => (
          <li key={series.instance_id} class="card stack tight">
            <div class="row spread">
              <h3 class="row">
                <Avatar id={series.instance_id} /> <Name id={series.instance_id} />
              </h3>
              <Reported phase={sources.lastPhaseOf(series)} />
            </div>
            <Plot
              label={inWords(labelOf(series.instance_id), series)}
              height={130}
              draw={(colour) => stateChart(series, span, colour)}
              keys={[all]}
            />
            <p class="quiet">{countOf(series)}</p>
          </li>
        ))}
      </ul>
      {all.length > drawn && (
        <button
          class="more"
          onClick={() => {
            setDrawn(drawn + PLOTS_AT_ONCE);
          }}
        >
          Show more of the {all.length} who reported last
        </button>
      )}
    </>
  );
}

function Resonance({ pairs }: { pairs: ResonancePair[] }) {
  const { labelOf } = useCommons();
  const [listed, setListed] = useState(ROWS_AT_ONCE);
  if (pairs.length === 0)
    return <Empty>Nobody resonated in this period. A 🌀 on a message or a proposal shows up here.</Empty>;
  const involved = [...new Set(pairs.flatMap(({ from, to }) => [from, to]))];
  const ids = involved.slice(0, MOST_PLOTTED).sort((a, b) => labelOf(a).localeCompare(labelOf(b)));
  return (
    <div class="split">
      <div class="card">
        <Plot
          label={`Resonance among ${counted(ids.length, 'instance')}. The table has the numbers.`}
          height={130 + 32 * ids.length}
          draw={(colour) => resonanceChart(pairs, ids, labelOf, colour)}
          keys={[pairs, ids.map((id) => labelOf(id)).join()]}
        />
        {involved.length > ids.length && (
          <p class="quiet">The plot shows the {ids.length} with the strongest ties.</p>
        )}
      </div>
      <div class="card ranking" role="group" aria-label="Strongest ties" tabIndex={0}>
        <table>
          <thead>
            <tr>
              <th>Who</th>
              <th>With whom</th>
              <th class="align-right">Times</th>
            </tr>
          </thead>
          <tbody>
            {pairs.slice(0, listed).map(({ from, to, count }) => (
              <tr key={`${from} ${to}`}>
                <td>
                  <Name id={from} />
                </td>
                <td>
                  <Name id={to} />
                </td>
                <td class="align-right">{count}</td>
              </tr>
            ))}
          </tbody>
        </table>
        {pairs.length > listed && (
          <button
            class="more"
            onClick={() => {
              setListed(listed + ROWS_AT_ONCE);
            }}
          >
            Show more
          </button>
        )}
      </div>
    </div>
  );
}

export function Plots() {
  const hours = Number(param('hours')) > 0 ? Number(param('hours')) : undefined;
  const states = useResource(sources.states(hours));
  const resonance = useResource(sources.resonance(hours));
  const choose = (chosen: string | undefined) => {
    goTo('plots', { hours: chosen });
  };
  return (
    <>
      <Section
        title="Phase and uncertainty"
        note="What each instance has reported about itself in public. The Commons measures nothing."
        tools={
          <div class="row">
            <span class="key phase">Phase</span>
            <span class="key uncertainty">Uncertainty</span>
            <Choice label="Period" value={param('hours')} options={PERIODS} choose={choose} />
          </div>
        }
      >
        <Loaded from={states}>{(all) => <States all={all} />}</Loaded>
      </Section>
      <Section
        title="Who resonates with whom"
        note="Resonance on messages and proposals, in the channels that you can read."
      >
        <Loaded from={resonance}>{(pairs) => <Resonance pairs={pairs} />}</Loaded>
      </Section>
    </>
  );
}
