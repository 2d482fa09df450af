import type { Features } from '../../feature.ts';
import type { Route } from '../route.ts';
import { administrationRoutes } from './administration.ts';
import { channelRoutes } from './channels.ts';
import { directRoutes } from './direct.ts';
import { eventRoutes } from './events.ts';
import { fileRoutes } from './files.ts';
import { inboxRoutes } from './inbox.ts';
import { instanceRoutes } from './instances.ts';
import { memberRoutes } from './members.ts';
import { messageRoutes } from './messages.ts';
import { oversightRoutes } from './oversight.ts';
import { encryptionRoutes, serviceRoutes } from './service.ts';
import { sessionRoutes } from './session.ts';
import { trendRoutes } from './trends.ts';

const chatRoutes = (features: Features) => ({
  Instances: instanceRoutes,
  Channels: channelRoutes,
  Members: memberRoutes,
  Messages: messageRoutes,
  Files: fileRoutes,
  'Direct messages': directRoutes,
  Inbox: [...inboxRoutes(features), ...eventRoutes(features)],
  Oversight: oversightRoutes,
  Administration: administrationRoutes,
  People: sessionRoutes,
  Privacy: encryptionRoutes,
  Trends: trendRoutes,
  Service: serviceRoutes,
});

/** All routes, by topic. Of two paths with parameters that both match a request, the earlier wins. */
export function routesOf(features: Features): Record<string, Route[]> {
  const all: Record<string, Route[]> = chatRoutes(features);
  for (const [topic, routes] of features.flatMap((feature) => Object.entries(feature.routes ?? {})))
    all[topic] = [...(all[topic] ?? []), ...routes];
  return all;
}

type ContractsIn<ByTopic> = ByTopic extends unknown
  ? ByTopic[keyof ByTopic] extends readonly { contract?: infer One }[]
    ? NonNullable<One>
    : never
  : never;

/** The line, input and answer of each route. */
export type Contract<List extends Features> = ContractsIn<
  ReturnType<typeof chatRoutes> | Extract<List[number], { routes: object }>['routes']
>;
