/** Quotes a word, if need be, so that it can be pasted into a shell. */
export const forShell = (word: string): string =>
  /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
