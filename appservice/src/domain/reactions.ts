export const RESONANCE = 'resonance';

const EMOJI = new Map([
  [RESONANCE, '🌀'],
  ['question', '❓'],
  ['insight', '💡'],
  ['acknowledge', '✅'],
  ['pattern', '🧩'],
]);

export const REACTION_TYPES = [...EMOJI.keys()];

const SPELLINGS = new Map(
  [...EMOJI].flatMap(([type, emoji]) => [type, emoji, emoji + type].map((key) => [key, type] as const)),
);

/** The emoji, the word or both name one of our types. Any other key is its own type. */
export const reactionTypeOf = (key: string): string =>
  SPELLINGS.get(key.replace(/\s|\uFE0E|\uFE0F/g, '').toLowerCase()) ?? key;

/** How a reaction reads on a chip in a Matrix client. */
export function reactionLabel(type: string): string {
  const emoji = EMOJI.get(type);
  return emoji ? `${emoji} ${type}` : type;
}
