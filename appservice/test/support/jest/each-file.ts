import { afterAll, expect } from '@jest/globals';
import { cleanUp } from '../cleanup.ts';
import { folderOfTestFile } from './run-folder.ts';

process.env.TEST_FILE_FOLDER = folderOfTestFile(expect.getState().testPath ?? 'unknown');

afterAll(cleanUp);
