import { z } from 'zod';
import { addressOf } from '../../config/address.ts';
import { agentsToRun, type Hosted, needsRunner } from '../../config/hosted.ts';
import { hostedIn } from '../../config/load.ts';
import { type Home, inContainers } from '../../stack/home.ts';
import { askRunner } from '../../stack/runner-socket.ts';
import { type CheckResult, type Deployment, fine, skipped, wrong } from './finding.ts';
import { checkModels } from './models.ts';
import { checkRemoteAgents, remoteAgentsIn } from './remote-agents.ts';
import { request } from './request.ts';

type Findings = Record<string, CheckResult>;

const presence = z.object({ status: z.string(), metadata: z.object({ hosted: z.boolean().optional() }) });

const byModel = ({ models }: Hosted, checks: Findings | undefined): Findings =>
  Object.fromEntries(
    Object.keys(models).map((name) => [`model ${name}`, checks?.[name] ?? skipped('the runner')]),
  );

export async function examineFolderRunner(home: Home, { restart }: Deployment): Promise<Findings> {
  // The runner follows `config.yaml` as it is now. A mistake in that file is the `config` check's finding.
  const hosted = hostedIn(home.config);
  if (!hosted || !needsRunner(hosted)) return {};
  const checks = await askRunner(home);
  const fix = inContainers(home) ? 'See `docker compose logs runner`.' : String(restart);
  return {
    runner: checks ? fine('It is running.') : wrong('It is not running, so no hosted agent answers.', fix),
    ...byModel(hosted, checks),
    ...Object.fromEntries(
      remoteAgentsIn(hosted).map(({ check }) => [check, checks?.[check] ?? skipped('the runner')]),
    ),
  };
}

/** A runner beside `commons serve` may be on any machine, so only its agents show whether it runs. */
async function checkPresence({ config }: Deployment, ids: string[]): Promise<CheckResult> {
  for (const id of ids) {
    const reply = await request(`${addressOf(config.api)}/api/instances/${id}`, config.api.admin_token);
    if (reply.status !== 200 && reply.status !== 404) return skipped('the service');
    const agent = presence.safeParse(reply.body).data;
    if (agent?.metadata.hosted && agent.status !== 'offline') return fine('Its agents are online.');
  }
  return wrong('No hosted agent is online.', "Run `commons runner` with this config and the models' keys.");
}

export async function examineRunner(deployment: Deployment): Promise<Findings> {
  const { config } = deployment;
  const ids = Object.keys(agentsToRun(config));
  return {
    ...(ids.length > 0 && { runner: await checkPresence(deployment, ids) }),
    ...byModel(config, await checkModels(config, process.env)),
    ...(await checkRemoteAgents(config, process.env)),
  };
}
