// How code takes part in a model's turns. The CORE loop is built on this.
import type { ToolSet } from 'ai';
import type { Client, Handler, InboxItem, Instance, Work } from '../../client/index.ts';

/**
 * One inbox item of an agent with a model. `answer` and `ask` retry, fall back and count tokens. Their errors are
 * written for the asker, so let them pass.
 */
export interface Turn {
  me: Instance;
  item: InboxItem;
  work: Work;
  /** Has the agent's own token. Nothing that it reads may go into a prompt. */
  client: Client;
  /** Reads only what everyone in the item's channel may read. */
  audience(): Promise<Client>;
  /** The ordinary answer, with the conversation, its files and the agent's tools. */
  answer(more?: { instructions?: string; tools?: ToolSet }): AsyncIterable<string>;
  /** One call of the model, with no tools and no conversation. Nothing is posted, and the text may be empty. */
  ask(request: { instructions: string; prompt: string }): Promise<string>;
}

export interface Role {
  /** They come before the instructions in the config. */
  instructions: string;
  /** Takes the place of `turn.answer()`. */
  handle?(turn: Turn): ReturnType<Handler>;
}
