import { z } from 'zod';
import { type CheckResult, type Deployment, fine, skipped, unavailable, warning } from './finding.ts';
import { request } from './request.ts';

const answerSchema = z.object({ match: z.string(), notice: z.string().nullable(), unindexed: z.int() });

/** Searches by meaning, since only the running service knows how its model fares. */
export async function examineSearch({ config }: Deployment, url: string): Promise<CheckResult> {
  const { model, url: endpoint } = config.search;
  if (model === 'none') return fine('It goes by words only, because search.model is none.');
  const path = '/api/search/messages?q=doctor&match=meaning&page_size=1';
  const reply = await request(url + path, config.api.admin_token);
  if (reply.status === 503)
    return warning(`It does not answer yet (${reply.summary})`, "If that lasts, see the service's log.");
  const answer = answerSchema.safeParse(reply.body).data;
  if (!answer) return skipped('a service of this version');
  if (answer.match === 'meaning')
    return fine(
      `It goes by words and meaning, with ${answer.unindexed} public messages still to be indexed.`,
    );
  return unavailable(
    (answer.notice ?? '').replace(/^Searched/, 'It goes'),
    endpoint === null
      ? 'The model is fetched from huggingface.co and npm, and that is tried again by itself. Or name an endpoint in search.url.'
      : 'Check search.url, search.model and the key. The endpoint is tried again by itself.',
  );
}
