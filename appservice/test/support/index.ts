// The test harness. docs/internals/testing.md shows it in use.
export type { Agent } from './agent.ts';
export { type Answer, Api, AppserviceApi, type Fields, ok } from './api.ts';
export { onCleanup, onTestEnd, scratchFolder } from './cleanup.ts';
export { type Cluster, emptyDatabase, startCluster } from './cluster.ts';
export { commonsCommand } from './command.ts';
export { type Commons, startCommons } from './commons.ts';
export type { Fault, FaultProxy, ProxiedRequest } from './fault-proxy.ts';
export type { Person, RoomEvent } from './person.ts';
export { type Frame, Socket } from './socket.ts';
export { eventually, until } from './until.ts';
