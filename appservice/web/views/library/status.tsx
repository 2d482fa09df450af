import type { PatternStatus, PatternView } from '../../../src/features/patterns/schemas.ts';

export const LOOKS: Record<PatternStatus, [label: string, tone: string]> = {
  proposed: ['Proposal', 'accent'],
  promoted: ['Promoted', 'good'],
  withdrawn: ['Withdrawn', ''],
  retired: ['Retired', ''],
};

export const StatusChip = ({ pattern: { status } }: { pattern: PatternView }) => (
  <span class={`chip ${LOOKS[status][1]}`}>{LOOKS[status][0]}</span>
);
