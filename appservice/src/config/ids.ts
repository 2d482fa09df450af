import { z } from 'zod';

/** Several ids in one pair of quotes would pass for one strange id, which nobody has. */
export const oneId = z
  .string()
  .trim()
  .refine(
    (text) => !/[:*]\S*[\s,;]+[@*]/.test(text),
    'has several ids in one text; give each its own quotes',
  );
