// Features with a part left out. `npm run typecheck` fails if the compiler ever accepts one of them.
import type { Feature } from '../../src/feature.ts';
import { patterns } from '../../src/features/patterns/index.ts';

type Patterns = Feature<'patterns'>;

const { replay, operations, tables, ...rest } = patterns;

export const whole: Patterns = { ...rest, replay, operations, tables };

// @ts-expect-error -- A rebuild would lose its facts.
export const withoutReplay: Patterns = { ...rest, operations, tables };

const { pattern_proposed, ...otherReplays } = replay().facts;
// @ts-expect-error -- A rebuild would lose one kind of its facts.
export const withoutOneReplay: Patterns = { ...patterns, replay: () => ({ facts: otherReplays }) };

const { confirm, ...unconfirmed } = operations.pattern;
// @ts-expect-error -- Nothing would note that Matrix has the event.
export const withoutConfirm: Patterns = { ...patterns, operations: { ...operations, pattern: unconfirmed } };

const unerased = { export: tables.patterns.export };
// @ts-expect-error -- An erasure would leave its text.
export const withoutErase: Patterns = { ...patterns, tables: { ...tables, patterns: unerased } };
