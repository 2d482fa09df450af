import { useResource } from '../../data/commons.ts';
import { Section } from '../../ui/parts.tsx';
import { OpenProposals } from '../library/index.tsx';
import { patterns } from '../library/sources.ts';

export const useWaitingCount = (): number => useResource(patterns('proposed')).data.value?.items.length ?? 0;

export const Waiting = () => (
  <Section title="Waiting for you">
    <OpenProposals layout="grid" />
  </Section>
);
