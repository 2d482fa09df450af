import { logger } from 'matrix-js-sdk/lib/logger.js';

// The SDK logs every request to the console. Its loggers are loglevel's, which their type leaves
// out, and each takes its methods from this one.
// eslint-disable-next-line @typescript-eslint/no-deprecated -- parts of the SDK ignore a client's own logger
const rootLogger = logger as unknown as { methodFactory: () => () => void; rebuild(): void };
rootLogger.methodFactory = () => () => undefined;
rootLogger.rebuild();
