import { z } from 'zod';
import { addressOf } from '../../config/address.ts';
import { fine, type Deployment, skipped, type CheckResult, warning, wrong } from './finding.ts';
import { examinePeers } from './peers.ts';
import { examineDisk, examineProblems } from './problems.ts';
import { request } from './request.ts';
import { examineSearch } from './search.ts';

const relaySchema = z.object({ pending: z.int(), paused: z.string().nullable() });

/** Checks the running service, which may have been started with another config than the one given. */
export async function examineService(deployment: Deployment): Promise<Record<string, CheckResult>> {
  const { config, restart } = deployment;
  const url = addressOf(config.api);
  const health = await request(`${url}/healthz`);
  if (health.body.alive !== true) {
    const service = wrong(
      health.hangs
        ? `The Commons hangs: it takes connections at ${url}, but does not answer.`
        : `The Commons does not answer at ${url} (${health.summary}).`,
      restart ?? `${health.hangs ? 'Restart' : 'Run'} \`commons serve\` with this config, on this machine.`,
    );
    const unasked = skipped('the service');
    return { service, ...(await examineDisk(deployment)), 'admin token': unasked, relay: unasked };
  }
  const ready = await request(`${url}/readyz`);
  const service =
    ready.status === 200
      ? fine(`The Commons is ready at ${url}.`)
      : wrong(`It is not ready (${ready.summary})`, 'Mend what else is wrong here. Its log says more.');

  const problems = await examineProblems(deployment, url, ready);

  const answer = await request(`${url}/api/relay`, config.api.admin_token);
  const relay = relaySchema.safeParse(answer.body).data;
  if (!relay) {
    const token =
      answer.status === 401
        ? wrong(
            `The service refuses api.admin_token (${answer.summary})`,
            restart ??
              'If you rotated it, put the new one in the config. If you edited it, restart the service.',
          )
        : skipped('a ready service');
    return { service, ...problems, 'admin token': token, relay: skipped('the admin token') };
  }
  return {
    service,
    ...problems,
    'admin token': fine('The service accepts it.'),
    search: await examineSearch(deployment, url),
    ...(await examinePeers(deployment, url)),
    relay:
      relay.paused === null
        ? fine(`It runs, with ${relay.pending} waiting.`)
        : warning(
            `It is paused, with ${relay.pending} waiting: ${relay.paused}.`,
            'It goes on by itself once the homeserver accepts it. If you edited the config, restart the service.',
          ),
  };
}
