import { Account } from '../views/account.tsx';
import { Agents } from '../views/agents/index.tsx';
import { Library } from '../views/library/index.tsx';
import { Plots } from '../views/plots/index.tsx';
import { Schedules } from '../views/schedules/index.tsx';
import { Search } from '../views/search.tsx';
import { Talk } from '../views/talk/index.tsx';
import { Replay } from '../views/talk/replay.tsx';
import { Tasks } from '../views/tasks/index.tsx';
import { Waiting } from '../views/waiting/index.tsx';
import { Webhooks } from '../views/webhooks/index.tsx';
import { FirstSteps } from './first-steps.tsx';

const Home = () => (
  <>
    <FirstSteps />
    <Agents />
  </>
);

/** In the navigation's order. The first is shown when the address names none. */
export const VIEWS = [
  { name: 'agents', title: 'Agents', View: Home },
  { name: 'waiting', title: 'Waiting for you', View: Waiting },
  { name: 'talk', title: 'Talk', View: Talk },
  { name: 'tasks', title: 'Tasks', View: Tasks },
  { name: 'schedules', title: 'Schedules', View: Schedules },
  { name: 'library', title: 'Library', View: Library },
  { name: 'search', title: 'Search', View: Search },
  { name: 'replay', title: 'Replay', View: Replay },
  { name: 'plots', title: 'Plots', View: Plots },
  { name: 'webhooks', title: 'Webhooks', View: Webhooks },
  { name: 'account', title: 'Account', View: Account },
] as const;

export type ViewName = (typeof VIEWS)[number]['name'];
