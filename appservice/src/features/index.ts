import { a2a } from './a2a/index.ts';
import { agents } from './agents/index.ts';
import { approvals } from './approvals/index.ts';
import { links } from './links/index.ts';
import { patterns } from './patterns/index.ts';
import { privacy } from './privacy/index.ts';
import { recall } from './recall/index.ts';
import { research } from './research/index.ts';
import { schedules } from './schedules/index.ts';
import { search } from './search/index.ts';
import { summaries } from './summaries/index.ts';
import { tasks } from './tasks/index.ts';
import { trace } from './trace/index.ts';
import { usage } from './usage/index.ts';
import { webhooks } from './webhooks/index.ts';

/** A new feature goes here. The core calls features in this order. */
const LISTED = [
  approvals,
  patterns,
  search,
  summaries,
  tasks,
  schedules,
  a2a,
  recall,
  links,
  trace,
  usage,
  agents,
  research,
  webhooks,
] as const;

/** Privacy exports and erases what the others store, so it is made from them. */
export const FEATURES = [...LISTED, privacy(LISTED)] as const;
