import { beforeAll, describe } from '@jest/globals';
import { incomingTests } from './incoming.ts';
import { outgoingTests } from './outgoing.ts';
import { setUp } from './setting.ts';

beforeAll(setUp);

describe('in', incomingTests);
describe('out', outgoingTests);
