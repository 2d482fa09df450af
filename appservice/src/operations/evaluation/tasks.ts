// The file of tasks that `commons evaluate` reads, and how an answer is marked.
import { z } from 'zod';
import { explainIssue } from '../../config/explain.ts';
import { readConfigFile } from '../../config/read-file.ts';
import { StartError } from '../../config/start-error.ts';

const MOST_TASKS = 1000;

const text = z.string().trim().min(1).max(20_000);
const texts = z.preprocess((given) => [given].flat(), z.array(text)).default([]);

const task = z
  .strictObject({ task: text, expect: texts, avoid: texts }, 'must have the keys task, and expect or avoid')
  .refine(({ expect, avoid }) => expect.length + avoid.length > 0, 'needs expect or avoid');

const withLowerKeys = (given: unknown): unknown =>
  given instanceof Object && !Array.isArray(given)
    ? Object.fromEntries(Object.entries(given).map(([key, value]) => [key.toLowerCase(), value]))
    : given;

const tasks = z
  .array(z.preprocess(withLowerKeys, task), 'must be a list, with a line `- task: ...` for each task')
  .min(1, 'has no tasks')
  .max(MOST_TASKS, `has more than ${MOST_TASKS} tasks`);

export type Task = z.output<typeof task>;

export function readTasks(file: string): Task[] {
  // In this schema every value is text, so `expect: 1.10` keeps its last digit.
  const { data, error } = tasks.safeParse(readConfigFile(file, { schema: 'failsafe' }).toJS(), {
    error: explainIssue,
  });
  if (data) return data;
  const { path: [index, key] = [], message = '' } = error.issues[0] ?? {};
  const place = [typeof index === 'number' && `task ${index + 1}`, typeof key === 'string' && key].filter(
    Boolean,
  );
  throw new StartError(`${file}: ${place.join(', ') || 'the file'} ${message}`);
}

const folded = (given: string): string => given.normalize('NFKC').toLowerCase().replace(/\s+/g, ' ');

export function passes({ expect, avoid }: Task, answer: string): boolean {
  const has = (wanted: string) => folded(answer).includes(folded(wanted));
  return expect.every(has) && !avoid.some(has);
}
