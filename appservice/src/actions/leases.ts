import { randomBytes } from 'node:crypto';
import type { Context } from './call.ts';

export const newLeaseId = (): string => randomBytes(6).toString('hex');

export const leaseEnd = ({ config }: Context, seconds = config.agents.lease_seconds): Date =>
  new Date(Date.now() + seconds * 1000);
