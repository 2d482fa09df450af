import { z } from 'zod';
import { peer } from '../../features/links/schemas.ts';
import { describePeer } from '../../features/links/words.ts';
import { type CheckResult, type Deployment, fine, warning } from './finding.ts';
import { request } from './request.ts';

const answerSchema = z.object({ peers: z.array(peer) });

/** There is no such check while no other server shares a channel. */
export async function examinePeers({ config }: Deployment, url: string): Promise<{ peers?: CheckResult }> {
  const reply = await request(`${url}/api/peers`, config.api.admin_token);
  const all = answerSchema.safeParse(reply.body).data?.peers ?? [];
  if (all.length === 0) return {};
  const cut = all.filter(({ status }) => status !== 'reachable');
  if (cut.length === 0) return { peers: fine(`${all.map(describePeer).join(', ')}.`) };
  const fixes = cut.map(({ status }) =>
    status === 'refused'
      ? 'Both operators have to run `commons federation allow` for the other server.'
      : 'Ask its operator, and check the network. Messages wait, and arrive when it is back.',
  );
  return { peers: warning(`${cut.map(describePeer).join(', ')}.`, [...new Set(fixes)].join(' ')) };
}
