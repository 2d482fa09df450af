export { cleanUp as default } from '../cleanup.ts';
