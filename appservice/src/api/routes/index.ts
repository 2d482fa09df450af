import type { Route } from '../route.ts';
import { channelRoutes } from './channels.ts';
import { directRoutes } from './direct.ts';
import { fileRoutes } from './files.ts';
import { instanceRoutes } from './instances.ts';
import { memberRoutes } from './members.ts';
import { messageRoutes } from './messages.ts';
import { patternRoutes } from './patterns.ts';
import { serviceRoutes } from './service.ts';

/** By topic. Of two paths that both match a request, the earlier wins. */
export const ROUTES: Record<string, Route[]> = {
  Instances: instanceRoutes,
  Channels: channelRoutes,
  Members: memberRoutes,
  Messages: messageRoutes,
  Files: fileRoutes,
  'Direct messages': directRoutes,
  Patterns: patternRoutes,
  Service: serviceRoutes,
};
