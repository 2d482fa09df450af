import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { BOARD, post, say } from '../support/agent-steps.ts';
import { sharedCluster } from '../support/cluster.ts';
import { type Api, type Commons, ok, type Person, until } from '../support/index.ts';
import { DIRECT_SECRET, SECRET } from './fixture.ts';

const logsOf = (commons: Commons) => ({
  service: commons.service.log(),
  synapse: commons.synapse.log(),
  postgres: readFileSync(join(sharedCluster().folder, 'logs/postgres.log'), 'utf8'),
});

/** The lines that hold the fixture's text, a secret of the config or the token of one of these callers. */
export function leaksInLogs(commons: Commons, callers: Api[]): string[] {
  const { api, appservice, homeserver, database } = commons.config;
  const secrets = [SECRET, DIRECT_SECRET, api.admin_token, appservice.as_token, appservice.hs_token]
    .concat(homeserver.admin_token ?? [], new URL(database.url).password)
    .concat(callers.flatMap(({ token }) => token ?? []));
  return Object.entries(logsOf(commons)).flatMap(([name, log]) =>
    log
      .split('\n')
      .filter((line) => secrets.some((secret) => line.includes(secret)))
      .map((line) => `${name}: ${line.slice(0, 300)}`),
  );
}

/** Makes the service, Synapse and PostgreSQL each log a failure that is about secret text. */
export async function provokeErrors(commons: Commons, operator: Person, owner: Api): Promise<void> {
  const logs = () => logsOf(commons);
  const board = await operator.join(commons.alias(BOARD));
  await ok(
    operator.http.post('/_matrix/client/v3/search', {
      search_categories: { room_events: { search_term: SECRET } },
    }),
  );
  await owner.post(`/api/channels/${BOARD}/messages`, `{"content": ${SECRET}}`);

  // PostgreSQL quotes the row in the detail of the first, and the value in the message of the second.
  await commons.sql(`ALTER TABLE channel_messages
      ADD CONSTRAINT planted_check CHECK (content NOT LIKE '%row') NOT VALID,
      ADD CONSTRAINT planted_cast CHECK (CASE WHEN content LIKE '%value' THEN (sender_id || 'zqvalue')::int > 0 END) NOT VALID`);
  expect((await post(owner, BOARD, `${SECRET} row`)).status).toBe(500);
  expect((await post(owner, BOARD, `${SECRET} value`)).status).toBe(500);
  await operator.say(board, `${SECRET} row`);
  await until('the event to be set aside', () => logs().service.includes('an event was set aside'));
  await commons.sql(
    'ALTER TABLE channel_messages DROP CONSTRAINT planted_check, DROP CONSTRAINT planted_cast',
  );

  // Synapse's driver puts the values into the statement itself.
  await commons.synapseSql(
    "ALTER TABLE event_json ADD CONSTRAINT planted_event CHECK (json NOT LIKE '%refused' || 'event%') NOT VALID",
  );
  await say(owner, BOARD, `${SECRET} refusedevent`);
  await until('Synapse to log its failure', () => logs().synapse.includes('planted_event'));
  await commons.synapseSql('ALTER TABLE event_json DROP CONSTRAINT planted_event');
  await commons.relayed();

  // Another process writes PostgreSQL's log, a little later.
  await until('PostgreSQL to log both', () => /planted_check[^]*planted_event/.test(logs().postgres));
  const { service, synapse } = logs();
  expect(service).toMatch(/"code":"23514".*"constraint":"planted_check"/);
  expect(service).toContain('"code":"22P02"');
  expect(service).not.toContain('zqvalue');
  expect(synapse).toContain('/openid/userinfo');
}
