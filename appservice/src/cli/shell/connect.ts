import { Client, CommonsError } from '../../../client/index.ts';
import { StartError } from '../../config/start-error.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { resolveTarget, type TargetOptions } from '../../operations/target.ts';
import { oneLine } from './terminal.ts';

export type ShellOptions = TargetOptions & { json?: true };

export const ONLY_PUBLIC =
  'The admin token reads only public channels. For a private one, name an agent in it with --as.';

export const isAdmin = async (client: Client): Promise<boolean> =>
  (await client.request('GET /api/me')).instance_id === SYSTEM;

/** Runs a request that reads a channel. If that is not found, the admin is told why it may be there all the same. */
export const explainingAccess = <Answer>(client: Client, request: Promise<Answer>): Promise<Answer> =>
  request.catch(async (error: unknown) => {
    if (!(error instanceof CommonsError && error.code === 'not_found' && (await isAdmin(client))))
      throw error;
    throw new StartError(`${oneLine(error.message)} ${ONLY_PUBLIC}`);
  });

/** The time-out is short, so that someone at a prompt soon learns that nothing answers. */
const TIMEOUT_MS = 3_000;

/** Runs a command against the API, and turns a refusal into one line. */
export async function withClient(
  options: TargetOptions & { onlooker?: boolean },
  run: (client: Client) => Promise<void>,
): Promise<void> {
  try {
    await run(
      new Client({ ...(await resolveTarget(options)), patienceMs: TIMEOUT_MS, onlooker: options.onlooker }),
    );
  } catch (error) {
    if (!(error instanceof CommonsError)) throw error;
    const needsAgent = /instance's token/.test(error.message);
    throw new StartError(
      needsAgent ? 'this takes an agent; name one with --as or --token' : oneLine(error.message),
    );
  }
}
