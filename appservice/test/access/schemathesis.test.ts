// Schemathesis makes requests from the OpenAPI file. It is given real ids, so that they get past "not found".
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, jest, test } from '@jest/globals';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { routesOf } from '../../src/api/routes/index.ts';
import { FEATURES } from '../../src/features/index.ts';
import { Command } from '../support/command.ts';
import { findSchemathesis } from '../support/find-tools.ts';
import { type Commons, scratchFolder } from '../support/index.ts';
import { type Fixture, makeFixture } from './fixture.ts';
import { expectUnharmed, startFuzzed } from './fuzz.ts';

jest.setTimeout(1_500_000);

const EXAMPLES = process.env.FUZZ_EXAMPLES ?? '25';
const SEED = process.env.FUZZ_SEED ?? '1';

/** These would take away what the others need, so they go last. */
const ENDINGS = [
  ...['archiveChannel', 'leaveChannel', 'removeMember', 'setRole', 'addMember', 'ban', 'deleteMessage'],
  ...['cancelTask', 'completeStep', 'failStep', 'withdrawPattern', 'retirePattern', 'pause'],
];

const routes = Object.values(routesOf(FEATURES)).flat();
let schemathesis: string;
let commons: Commons;
let fixture: Fixture;

beforeAll(async () => {
  schemathesis = await findSchemathesis();
  const fuzzed = await startFuzzed();
  commons = fuzzed.commons;
  fixture = await makeFixture(commons, fuzzed.person);
});

const names = (wanted: (route: (typeof routes)[number]) => boolean) =>
  routes.filter(wanted).map(({ name }) => name);

async function generateRequests(caller: 'owner' | 'admin', operations: string[]): Promise<void> {
  const { ids, more, agents } = fixture;
  const token = caller === 'admin' ? commons.config.api.admin_token : agents.owner.token;
  const real = {
    channel_id: [ids.channel_id, ids.task_channel_id, ids.direct_channel_id],
    message_id: [ids.message_id, ids.stream_id, ids.file_id, ids.direct_id],
    parent_message_id: [ids.message_id],
    last_read_message_id: [ids.message_id],
    instance_id: ['owner', 'peer', 'spare'],
    to_instance_id: ['peer', more.person],
    assignee: ['owner', 'peer'],
    agents: [['owner', 'peer']],
    approvers: [[more.person]],
    initial_members: [['peer']],
    watchers: [[]],
    pattern_id: [ids.pattern_id, ids.promoted_id],
    supersedes: [ids.promoted_id],
    task_id: [ids.task_id],
    approval_id: [ids.approval_id],
    webhook_id: [ids.webhook_id],
    url: [more.own_url],
    step: [1, 2],
    world_id: ['fuzzed'],
    user_id: ['@ada:localhost'],
    reaction_type: ['resonance', '🌀'],
    since: [more.feed_start],
  };
  const cwd = scratchFolder('schemathesis');
  writeFileSync(join(cwd, 'real.json'), JSON.stringify(real));
  const { code, stdout, stderr } = await new Command(
    [
      schemathesis,
      ...['run', join(packageRoot, 'schema/openapi.json'), '--url', commons.url],
      ...['--header', `Authorization: Bearer ${token}`, '--seed', SEED, '--max-examples', EXAMPLES],
      ...['--phases', 'coverage,fuzzing', '--generation-database', 'none', '--max-redirects', '0'],
      ...['--checks', 'not_a_server_error,content_type_conformance,response_schema_conformance'],
      ...['--suppress-health-check', 'all', '--request-timeout', '30', '--no-color'],
      ...operations.flatMap((name) => ['--include-operation-id', name]),
    ],
    {
      cwd,
      env: {
        SCHEMATHESIS_HOOKS: join(packageRoot, 'appservice/test/access/real_ids.py'),
        PYTHONDONTWRITEBYTECODE: '1',
      },
    },
  ).ended;
  process.stdout.write(stdout.slice(stdout.lastIndexOf('SUMMARY')));
  expect(code === 0 ? '' : stdout + stderr).toBe('');
  expect(stdout).toContain(`Tested: ${operations.length}\n`);
}

// One test, because each run may take away what an earlier one needs.
test('no request gets a 500, or an answer that the file does not describe', async () => {
  for (const [caller, operations] of [
    ['owner', names(({ only, name }) => only !== 'admin' && !ENDINGS.includes(name))],
    ['owner', ENDINGS],
    ['admin', names(({ only, name }) => only === 'admin' && name !== 'rotateAdminToken')],
  ] as const) {
    await generateRequests(caller, operations);
    await expectUnharmed(commons);
  }
  // A rotation locks out all that follows it.
  await generateRequests('admin', ['rotateAdminToken']);
});
