// Reads each remote A2A agent's card and tries its key, without giving the agent any work.
import { randomUUID } from 'node:crypto';
import { messageOf } from '../../../client/errors.ts';
import { agentsToRun, type Hosted, type RemoteSettings } from '../../config/hosted.ts';
import { redact } from '../../runner/secrets.ts';
import type { ModelChecks } from '../../stack/runner-socket.ts';

const ANSWER_MS = 15_000;

/** By the names of their findings. These have a space, which no model's name has. */
export const remoteAgentsIn = (hosted: Hosted) =>
  Object.entries(agentsToRun(hosted)).flatMap(([id, { a2a }]) =>
    a2a ? [{ check: `a2a ${id}`, id, a2a }] : [],
  );

async function check(
  id: string,
  settings: RemoteSettings,
  env: NodeJS.ProcessEnv,
): Promise<ModelChecks[string]> {
  const [{ connect, explain }, { A2AError }] = await Promise.all([
    import('../../runner/a2a/remote.ts'),
    import('@a2a-js/sdk/errors'),
  ]);
  try {
    const { client } = await connect(settings, env);
    // That there is no such task is a good answer.
    await client
      .getTask({ tenant: '', id: randomUUID() }, { signal: AbortSignal.timeout(ANSWER_MS) })
      .catch((error: unknown) => {
        if (!(error instanceof A2AError)) throw explain(error);
      });
    return { status: 'ok', detail: `The remote agent at ${new URL(settings.url).host} answers.` };
  } catch (error) {
    const key = settings.token_env ? `, and ${settings.token_env} where the runner runs` : '';
    return {
      status: 'wrong',
      detail: redact(messageOf(error), [env[settings.token_env ?? '']]).replaceAll(/\p{Cc}+/gu, ' '),
      fix: `See that it is running. Check hosted_agents.${id}.a2a in the config${key}.`,
    };
  }
}

export async function checkRemoteAgents(hosted: Hosted, env: NodeJS.ProcessEnv): Promise<ModelChecks> {
  const checked = remoteAgentsIn(hosted).map(
    async (one) => [one.check, await check(one.id, one.a2a, env)] as const,
  );
  return Object.fromEntries(await Promise.all(checked));
}
