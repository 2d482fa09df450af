// What the parts of the runner are given.
import type { Logger } from 'pino';
import type { Client, Handler, InboxItem, Instance, Work } from '../../client/index.ts';
import type { AgentSettings, ModelSettings } from '../config/hosted.ts';
import type { Role } from './role.ts';
import type { Meter } from './usage.ts';

export interface Access {
  url: string;
  token: string;
}

/** What all the agents of a runner share. */
export interface Host {
  /** The API's address and the admin token. It is called at each connection, since either may have changed. */
  admin(): Promise<Access>;
  env: NodeJS.ProcessEnv;
  /** The config's folder, where its relative paths start. */
  folder: string;
  /** Runs `commons mcp`, for an assistant that takes MCP servers only as programs. */
  mcpCommand: string[];
  roles: Record<string, Role>;
  log: Logger;
}

/** All that the config says about one agent. */
export interface Plan {
  id: string;
  settings: AgentSettings;
  /** Its model, and then that one's fallbacks. It is empty for a program. */
  models: ModelSettings[];
  transcribers: ModelSettings[];
}

/** The work on one inbox item. */
export interface Context {
  host: Host;
  plan: Plan;
  me: Instance;
  client: Client;
  meter: Meter;
  item: InboxItem;
  /** Its signal also aborts when the turn takes too long, and when it has ended. */
  work: Work;
  /** An audience token for the item's channel. */
  audience(): Promise<Access & { client: Client }>;
  /** Whether this member's words may reach the agent. */
  hears(memberId: string): boolean;
}

/** A model, a command, an assistant or a remote agent. It lasts until the agent's config changes. */
export interface Backend {
  handle(context: Context): ReturnType<Handler>;
  close(): Promise<void>;
}

export const isStep = (item: InboxItem): boolean => item.kind === 'task' && item.step !== null;

export const isForPeople = (item: InboxItem): boolean => isStep(item) || item.message.sender_type === 'human';

/** Only another agent's answer or failure may go unanswered, or two agents could never end an exchange. */
export function needsAnswer(item: InboxItem): boolean {
  const { inbox_item_id, event_type } = item.message.metadata;
  return (
    isForPeople(item) ||
    (item.kind !== 'reply' && inbox_item_id === undefined && event_type !== 'answer_failed')
  );
}

const WAITING_NOTE_MS = 12_000;
const toldToWait = new WeakSet<InboxItem>();

/**
 * Starts a timer that tells the asker, once for each question, that something has not answered yet. An agent is not
 * told, since the note would wake it and pass for the answer.
 */
export const noteIfSlow = ({ item, work }: Context, what: string): NodeJS.Timeout =>
  setTimeout(() => {
    if (toldToWait.has(item) || item.attempts > 1 || !isForPeople(item)) return;
    toldToWait.add(item);
    work.progress(`${what} has not answered yet. I am still waiting for it.`).catch(() => undefined);
  }, WAITING_NOTE_MS);
