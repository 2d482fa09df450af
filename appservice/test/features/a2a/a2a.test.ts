import { describe } from '@jest/globals';
import { exposedTests } from './exposed.ts';
import { remoteTests } from './remote.ts';

describe('an exposed agent', exposedTests);
describe('a remote agent', remoteTests);
