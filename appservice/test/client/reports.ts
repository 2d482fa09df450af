// How models say which patterns they used. Both clients must read these alike.
export const PATTERNS = ['Back off', 'Pin versions', 'Rule 2'].map((name, at) => ({
  name,
  pattern_id: 'abc'[at],
}));

/** A reply, what is left of it or null if it stays whole, and the patterns that it names. */
export const REPORTS: [reply: string, text: string | null, used: string[]][] = [
  ['Wait longer.\n\nPatterns used: 1, 3', 'Wait longer.', ['a', 'c']],
  ['Wait longer.\r\n**Patterns used:** #2 and #1.\r\n', 'Wait longer.', ['a', 'b']],
  ['Wait longer. (pattern used: Pattern 2)', 'Wait longer.', ['b']],
  ['Wait longer.\n\n---\n"Patterns used: rule 2"', 'Wait longer.', ['c']],
  ['Wait longer.\nPATTERNS USED: none', 'Wait longer.', []],
  ['Wait longer.\nPatterns used: 7', 'Wait longer.', []],
  ['Wait longer.\n\n**Patterns used:**\n- 1\n  * Pin versions\n', 'Wait longer.', ['a', 'b']],
  ['It is tidy.\nPatterns used:\n- factory\n- observer', null, []],
  ['Patterns used: 1', '', ['a']],
  ['Wait longer, and step', null, []],
  ['It is tidy.\nPatterns used: factory, observer', null, []],
  ['The number of patterns used: 3', null, []],
  ['Patterns used: 1\nThat was an example.', null, []],
];
