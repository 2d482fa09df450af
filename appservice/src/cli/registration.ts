import type { Config } from '../config/schema.ts';
import { registrationOf } from '../matrix/registration.ts';
import { fillTemplate } from './templates.ts';

/** The file that a homeserver loads to know the Commons. It holds both tokens. */
export const renderRegistration = (config: Config): string =>
  fillTemplate('bridge-config/registration.yaml', { ...registrationOf(config).getOutput() });
