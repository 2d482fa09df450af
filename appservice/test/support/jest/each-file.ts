import { afterAll, afterEach, expect } from '@jest/globals';
import { cleanUp, endTest } from '../cleanup.ts';
import { folderOfTestFile } from './run-folder.ts';

process.env.TEST_FILE_FOLDER = folderOfTestFile(expect.getState().testPath ?? 'unknown');

afterEach(endTest);
afterAll(cleanUp);
