// Pausing, resuming and stopping.
import { useState } from 'preact/hooks';
import { isVirtual } from '../../../src/domain/ids.ts';
import type { PauseView } from '../../../src/domain/schemas/work.ts';
import type { Work } from '../../../src/features/agents/schemas.ts';
import { useCommons } from '../../data/commons.ts';
import { Opener, ReasonDialog } from '../../ui/form.tsx';
import { Action } from '../../ui/parts.tsx';
import * as sources from './sources.ts';
import { type Agent, moderates, usePowers } from './team.ts';

type Scope = Pick<PauseView, 'channel_id' | 'instance_id'>;

const NOT_STOPPED = {
  unsupported: 'because its Commons takes no pauses from others',
  no_say: 'because this Commons has no say in that room',
  away: 'until its server can be reached',
};

interface Paused {
  not_stopped?: { instance_id: string; reason: keyof typeof NOT_STOPPED }[];
}

/** Each reads the result at once, since no frame comes from a channel that the person has not joined. */
export function useControls() {
  const { api, store, labelOf } = useCommons();
  return {
    pause: async (scopes: Scope[], reason?: string) => {
      const goOn: string[] = [];
      for (const { channel_id, instance_id } of scopes) {
        const { not_stopped = [] } = await api.send<Paused>('POST', 'pause', {
          channel_id,
          instance_id,
          reason,
        });
        goOn.push(
          ...not_stopped.map((one) => `${labelOf(one.instance_id)} goes on, ${NOT_STOPPED[one.reason]}.`),
        );
      }
      store.reload(sources.pauses.key);
      if (goOn.length > 0) throw new Error(`The pause is in place, but not for everyone. ${goOn.join(' ')}`);
    },
    resume: async (scopes: Scope[]) => {
      for (const { channel_id, instance_id } of scopes)
        await api.send('POST', 'resume', { channel_id, instance_id });
      store.reload(sources.pauses.key);
    },
    stop: async (instance_id: string, work: Work[]) => {
      let count = 0;
      for (const { kind, channel_id, message_id } of work) {
        const which = { channel_id, instance_id, ...(kind === 'answer' && { message_id }) };
        count += (await api.send<{ stopped: unknown[] }>('POST', 'stop', which)).stopped.length;
      }
      store.reload(sources.activity.key);
      if (count === 0) throw new Error('There was nothing left to stop.');
    },
  };
}

/** Where the person may pause an agent, or with null all of them. The empty id is everywhere. */
function usePlaces(instance_id: string | null): [id: string, label: string][] {
  const { channels } = useCommons();
  const { mayPause } = usePowers();
  const open = [...(channels.data.value?.values() ?? [])].filter(
    (channel) => moderates(channel) && channel.archived_at === null,
  );
  return [
    ...(mayPause({ channel_id: null, instance_id }) ? [['', 'Everywhere'] as [string, string]] : []),
    ...open.map(({ channel_id, name }): [string, string] => [channel_id, `Only in ${name}`]),
  ];
}

export function PauseDialog({ id, close }: { id: string | null; close: () => void }) {
  const { labelOf } = useCommons();
  const { pause } = useControls();
  const places = usePlaces(id);
  const [where, setWhere] = useState(places[0]?.[0] ?? '');
  return (
    <ReasonDialog
      title={id === null ? 'Pause all agents' : `Pause ${labelOf(id)}`}
      action="Pause"
      about={`pause ${id ?? ''}`}
      send={(reason) => pause([{ channel_id: where || null, instance_id: id }], reason)}
      close={close}
    >
      <p class="quiet">A paused agent cannot post. What is sent to it waits until it is resumed.</p>
      <label>
        Where
        <select
          value={where}
          onChange={({ currentTarget }) => {
            setWhere(currentTarget.value);
          }}
        >
          {places.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      </label>
    </ReasonDialog>
  );
}

export function PauseButton({ id, label }: { id: string | null; label: string }) {
  return usePlaces(id).length === 0 ? null : (
    <Opener label={label}>{(close) => <PauseDialog id={id} close={close} />}</Opener>
  );
}

/** Resume ends the agent's own pauses, and Stop its work, as far as the person may. */
export function Controls({ agent: { instance, conditions } }: { agent: Agent }) {
  const { instance_id: id } = instance;
  const { mayPause, mayStop } = usePowers();
  const { resume, stop } = useControls();
  const pauses = conditions
    .flatMap((one) => (one.kind === 'pause' && one.pause.instance_id === id ? [one.pause] : []))
    .filter(mayPause);
  const work = conditions.flatMap((one) => (one.kind === 'work' ? [one.work] : [])).filter(mayStop);
  return (
    <div class="row agent-controls">
      {pauses.length > 0 ? (
        <Action run={() => resume(pauses)}>Resume</Action>
      ) : (
        isVirtual(id) && <PauseButton id={id} label="Pause" />
      )}
      {work.length > 0 && isVirtual(id) && <Action run={() => stop(id, work)}>Stop</Action>}
    </div>
  );
}
