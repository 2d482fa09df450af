import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { passes, readTasks } from '../../../src/operations/evaluation/tasks.ts';
import { signTest, verdictOn } from '../../../src/operations/evaluation/verdict.ts';
import { scratchFolder } from '../../support/cleanup.ts';

function tasksIn(text: string) {
  const file = join(scratchFolder(), 'tasks.yaml');
  writeFileSync(file, text);
  return readTasks(file);
}

test('the sign test agrees with the binomial distribution', () => {
  expect([signTest(0, 0), signTest(5, 0), signTest(0, 6), signTest(3, 3)]).toEqual([1, 1 / 16, 1 / 32, 1]);
  expect(signTest(8, 2)).toBeCloseTo(112 / 1024, 10);
});

test('a gain is reported only where chance does not explain it, and void tasks do not count', () => {
  const better = { task: '', with_library: 1, without_library: 0, is_void: false };
  const five = Array.from({ length: 5 }, () => better);
  expect(verdictOn([...five, { ...better, is_void: true }])).toMatchObject({ better: 5, effect: 'none' });
  expect(verdictOn([...five, better])).toMatchObject({ better: 6, effect: 'gain' });
  const worse = [...five, better].map((one) => ({ ...one, without_library: 2 }));
  expect(verdictOn(worse)).toMatchObject({ worse: 6, effect: 'loss' });
});

test('a file of tasks is read as people save it, and its values stay text', () => {
  const tasks = tasksIn('\uFEFF- Task: Which version?\r\n  EXPECT: 1.10\r\n\r\n  avoid: [No, latest]\r\n');
  expect(tasks).toEqual([{ task: 'Which version?', expect: ['1.10'], avoid: ['No', 'latest'] }]);
  const marks = ['Pin 1.10.', 'Pin 1.1', '1.10 is the LATEST'].map((answer) =>
    tasks.every((one) => passes(one, answer)),
  );
  expect(marks).toEqual([true, false, false]);
});

test.each([
  ['', 'the file must be a list'],
  ['- task: One\n  expect: a\n- task: Two\n', 'task 2 needs expect or avoid'],
  ['- task: One\n  expected: a\n', 'task 1 must have the keys task, and expect or avoid'],
])('the file %j is refused with its cause', (text, cause) => {
  expect(() => tasksIn(text)).toThrow(cause);
});
