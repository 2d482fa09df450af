// CI runs this before the tests, so that no test's timeout covers a download.
import { exitOnToolError } from '../../../bin/launcher/tool-error.js';
import { findPostgres } from '../../src/stack/find-postgres.ts';
import { findSynapse } from '../../src/stack/find-synapse.ts';
import { findCaddy } from './find-caddy.ts';
import { findChromium } from './find-chromium.ts';

// PostgreSQL comes alone, since installing it changes the umask for a while.
await findPostgres(undefined)
  .then(() => Promise.all([findSynapse(), findChromium(), findCaddy()]))
  .catch(exitOnToolError);
