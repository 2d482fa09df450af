import { useId, useState } from 'preact/hooks';
import { useCommons } from '../../data/commons.ts';
import { isCurrent } from '../../ui/format.ts';
import { Name } from '../../ui/parts.tsx';
import { useSteady } from '../../ui/steady.ts';
import { byName } from '../agents/roster.tsx';
import { isAgent } from '../agents/team.ts';

const MOST_OFFERED = 8;

interface Props {
  label: string;
  chosen: string[];
  toggle: (id: string) => void;
}

function Offers({ words, chosen, toggle }: Omit<Props, 'label'> & { words: string }) {
  const { instances, labelOf } = useCommons();
  const matching = [...(instances.data.value?.values() ?? [])]
    .filter(isAgent)
    .filter(({ instance_id }) => `${labelOf(instance_id)} ${instance_id}`.toLowerCase().includes(words))
    .sort(
      (a, b) =>
        Number(isCurrent(b)) - Number(isCurrent(a)) || byName.compare(a.instance_name, b.instance_name),
    );
  const rows = useSteady(matching, (one) => one.instance_id, { isHeld: true });
  const ids = [...new Set([...rows.slice(0, MOST_OFFERED).map(({ id }) => id), ...chosen])];
  const others = rows.filter(({ id }) => !ids.includes(id)).length;
  const isOffline = (id: string) => instances.data.value?.get(id)?.status === 'offline';
  return (
    <>
      <div class="row">
        {ids.map((id) => (
          <button
            key={id}
            type="button"
            class="toggle"
            aria-pressed={chosen.includes(id)}
            onClick={() => {
              toggle(id);
            }}
          >
            <Name id={id} />
            {isOffline(id) && <span class="quiet"> (offline)</span>}
          </button>
        ))}
      </div>
      {rows.length === 0 && <p class="quiet">No agent matches that.</p>}
      {others > 0 && (
        <p class="quiet">Type a name to find the {others > 1 ? `other ${others}` : 'last one'}.</p>
      )}
    </>
  );
}

/** Offers a few agents, those who are online first, and finds the rest by name. */
export function AgentPicker({ label, ...choice }: Props) {
  const [typed, setTyped] = useState('');
  const id = useId();
  const words = typed.trim().toLowerCase();
  return (
    <div class="stack tight" role="group" aria-labelledby={id}>
      <span id={id}>{label}</span>
      <input
        type="search"
        aria-label="Find an agent"
        placeholder="Find an agent"
        value={typed}
        onInput={({ currentTarget }) => {
          setTyped(currentTarget.value);
        }}
        onKeyDown={(event) => {
          // Enter would send the form that this is part of.
          if (event.key === 'Enter') event.preventDefault();
        }}
      />
      <Offers key={words} words={words} {...choice} />
    </div>
  );
}
