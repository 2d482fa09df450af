import type { Route } from '../route.ts';
import { administrationRoutes } from './administration.ts';
import { channelRoutes } from './channels.ts';
import { directRoutes } from './direct.ts';
import { eventRoutes } from './events.ts';
import { federationRoutes } from './federation.ts';
import { fileRoutes } from './files.ts';
import { inboxRoutes } from './inbox.ts';
import { instanceRoutes } from './instances.ts';
import { memberRoutes } from './members.ts';
import { messageRoutes } from './messages.ts';
import { oversightRoutes } from './oversight.ts';
import { patternRoutes } from './patterns.ts';
import { privacyRoutes } from './privacy.ts';
import { serviceRoutes } from './service.ts';
import { sessionRoutes } from './session.ts';
import { taskRoutes } from './tasks.ts';
import { trendRoutes } from './trends.ts';

const BY_TOPIC = {
  Instances: instanceRoutes,
  Channels: channelRoutes,
  Members: memberRoutes,
  Messages: messageRoutes,
  Files: fileRoutes,
  'Direct messages': directRoutes,
  Patterns: patternRoutes,
  Inbox: [...inboxRoutes, ...eventRoutes],
  Tasks: taskRoutes,
  Oversight: oversightRoutes,
  Administration: administrationRoutes,
  Federation: federationRoutes,
  People: sessionRoutes,
  Privacy: privacyRoutes,
  Trends: trendRoutes,
  Service: serviceRoutes,
};

/** By topic. Of two paths that both match a request, the earlier wins. */
export const ROUTES: Record<string, Route[]> = BY_TOPIC;

/** The line, input and answer of each route. */
export type Contract = NonNullable<(typeof BY_TOPIC)[keyof typeof BY_TOPIC][number]['contract']>;
