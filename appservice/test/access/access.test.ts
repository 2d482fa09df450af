// Every route, frame and tool, tried by everyone who should not get it and then by someone who should.
import { beforeAll, expect, test } from '@jest/globals';
import { BOARD, enter, say } from '../support/agent-steps.ts';
import { type Commons, type Person, type Socket, startCommons } from '../support/index.ts';
import { DIRECT_SECRET, type Fixture, SECRET, makeFixture } from './fixture.ts';
import { leaksInLogs, provokeErrors } from './logs.ts';
import { type Caller, methodOf, type Outcome, type Surface, SURFACES } from './surfaces.ts';
import { type Entry, NEED_OWN_TOKEN, RULES } from './table.ts';

/** What moves with no request: presence, and the bookkeeping of reading Matrix. */
const RESTLESS = {
  tables: ['matrix_events', 'state_marks'],
  columns: ['last_heartbeat', 'catch_up_position', 'caught_up_at'],
};

/** A digest of each table, so that a change anywhere shows, and says where. */
async function digestOf(commons: Commons): Promise<Record<string, string>> {
  const tables = await commons.sql<{ name: string }>(
    "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public' AND NOT tablename = ANY ($1)",
    [RESTLESS.tables],
  );
  const digests = tables.map(({ name }) => {
    const presence = name === 'instance_presence' ? " - 'status' - 'matrix_status'" : '';
    return `(SELECT md5(string_agg(line, '' ORDER BY line))
      FROM (SELECT (to_jsonb(t) - $1::text[]${presence})::text AS line FROM "${name}" t) lines) AS "${name}"`;
  });
  return (await commons.sql<Record<string, string>>(`SELECT ${digests.join()}`, [RESTLESS.columns]))[0] ?? {};
}

const entriesOf = (surface: Surface, fixture: Fixture) =>
  Object.entries(surface.table(fixture)).flatMap(([name, entries]) =>
    [entries].flat().map((entry, index) => ({ name, entry, title: `${name} ${index + 1}` })),
  );

let commons: Commons;
let fixture: Fixture;
let operator: Person;
const surfaces = Object.entries<Surface>(SURFACES);

beforeAll(async () => {
  commons = await startCommons({
    config: { announcements: { emergence: false, welcome: false }, log: { level: 'debug' } },
  });
  operator = await commons.person('operator');
  await enter(commons, operator, BOARD);
  fixture = await makeFixture(commons, operator);
});

function outsiders({ rule }: Entry): [role: string, caller: Caller, status: number][] {
  const { outsider, observer, removed, revoked, retired } = fixture.agents;
  return [
    ['a stranger', commons.as(), 401],
    ['a made-up token', commons.as('cc_made-up'), 401],
    ['a revoked token', revoked, 401],
    ['a removed agent', retired, 401],
    ['a non-member', outsider, RULES[rule].outsider],
    ['a removed member', removed, RULES[rule].outsider],
    ['an observer', observer, RULES[rule].observer],
  ];
}

function faultsIn({ status, text }: Outcome, role: string, expected: number): string[] {
  const secrets = [DIRECT_SECRET, ...(role === 'an observer' && status === 200 ? [] : [SECRET])];
  // A refusal may repeat the id that it was asked for.
  const unknown =
    ['a non-member', 'an audience token'].includes(role) && status === 200 ? Object.values(fixture.ids) : [];
  return [
    ...(status === expected ? [] : [`${role} got ${status} and not ${expected}: ${text.slice(0, 200)}`]),
    ...[...secrets, ...unknown].filter((word) => text.includes(word)).map((word) => `${role} saw ${word}`),
  ];
}

/** Runs a check on each entry, and gives all the faults at once. */
async function survey(surface: Surface, check: (name: string, entry: Entry) => Promise<string[]>) {
  const faults: string[] = [];
  for (const { name, entry, title } of entriesOf(surface, fixture))
    faults.push(...(await check(name, entry)).map((fault) => `${title}: ${fault}`));
  return faults;
}

async function tryAs(surface: Surface, name: string, entry: Entry, wanted: (status: number) => boolean) {
  const tries = outsiders(entry).filter(([, , status]) => wanted(status));
  const faults = tries.map(async ([role, caller, status]) =>
    faultsIn(await surface.attempt(caller, name, entry, fixture), role, status),
  );
  return (await Promise.all(faults)).flat();
}

/** A refusal tells nothing and changes nothing. */
async function expectRefusals(surface: Surface): Promise<void> {
  let before = await digestOf(commons);
  const faults = await survey(surface, async (name, entry) => {
    const found = await tryAs(surface, name, entry, (status) => status !== 200 || entry.inert === true);
    const after = await digestOf(commons);
    const changed = Object.keys(after).filter((table) => after[table] !== before[table]);
    before = after;
    return [...found, ...changed.map((table) => `${table} changed`)];
  });
  expect(faults).toEqual([]);
}

/** An audience token for the blackboard reaches nothing private, though its agent may. */
async function expectAudienceRule(surface: Surface): Promise<void> {
  const faults = await survey(surface, async (name, entry) => {
    const caller = fixture.answering[entry.by === 'peer' ? 'peer' : 'owner'];
    const isRefused = surface === SURFACES.frames || NEED_OWN_TOKEN.includes(name);
    // An outsider finds no such conversation. The agent has one, which is out of its reach.
    const isOfConversation =
      /Conversation(Read)?$/.test(name) || (typeof entry.input === 'object' && 'with' in entry.input);
    const expected = isRefused ? 403 : isOfConversation ? 404 : RULES[entry.rule].outsider;
    return faultsIn(await surface.attempt(caller, name, entry, fixture), 'an audience token', expected);
  });
  expect(faults).toEqual([]);
}

/** An export is the exception. */
async function expectNothingPrivateForAdmin(): Promise<void> {
  const faults = await survey(SURFACES.routes, async (name, entry) => {
    if (methodOf(name) !== 'GET' || entry.showsAdmin) return [];
    const outcome = await SURFACES.routes.attempt(commons.admin, name, entry, fixture);
    return faultsIn(outcome, 'the admin', outcome.status);
  });
  expect(faults).toEqual([]);
}

/** Those who are entitled are served, and the others see no secret. */
async function expectService(surface: Surface): Promise<void> {
  const { owner, peer, spare } = fixture.agents;
  const before = await digestOf(commons);
  const faults = await survey(surface, async (name, entry) => {
    const found = await tryAs(surface, name, entry, (status) => status === 200);
    const callers = {
      owner,
      peer,
      spare,
      admin: commons.admin,
      person: fixture.signedIn,
      openId: fixture.openId,
    };
    const { status, text } = await surface.attempt(callers[entry.by ?? 'owner'], name, entry, fixture);
    if (status !== (entry.atBest ?? 200))
      found.push(`the entitled caller got ${status}: ${text.slice(0, 200)}`);
    if (entry.shows && !text.includes(SECRET) && !text.includes(DIRECT_SECRET))
      found.push('the entitled caller saw no secret');
    if (name === 'rotateAdminToken')
      commons.configure({ api: { admin_token: fixture.more.next_admin_token } });
    return found;
  });
  expect(faults).toEqual([]);
  // So the digests would have shown it, if a refused request had written anything.
  expect((await digestOf(commons)).channel_messages).not.toBe(before.channel_messages);
}

async function expectNothingHeard(listening: Socket[]): Promise<void> {
  const last = await say(fixture.agents.owner, BOARD, 'That is all');
  for (const socket of listening) {
    await socket.waitFor({ type: 'message', message: { message_id: last.message_id } });
    expect(JSON.stringify(socket.frames)).not.toMatch(new RegExp(`${SECRET}|${DIRECT_SECRET}`));
  }
  expect(JSON.stringify(listening[0]?.frames)).not.toContain(fixture.ids.channel_id);
}

test.each(surfaces)('the table has an entry for each of the %s', async (_kind, surface) => {
  expect(Object.keys(surface.table(fixture)).sort()).toEqual((await surface.offered(fixture)).toSorted());
});

// One test, because the requests that are served use the fixture up.
test('everyone is refused or served as the table says, and no socket or log gives away a secret', async () => {
  const { owner, outsider, removed } = fixture.agents;
  const listening = await Promise.all(
    [outsider, removed].map((who) => who.connect({ since: fixture.more.feed_start })),
  );
  const firstAdmin = commons.admin;

  for (const [, surface] of surfaces) await expectRefusals(surface);
  await expectNothingPrivateForAdmin();
  for (const [, surface] of surfaces) await expectAudienceRule(surface);
  for (const [, surface] of surfaces) await expectService(surface);
  await expectNothingHeard(listening);

  await provokeErrors(commons, operator, owner);
  const callers = [
    ...Object.values(fixture.agents),
    ...Object.values(fixture.answering),
    fixture.signedIn,
    fixture.openId,
    operator.http,
    firstAdmin,
  ];
  expect(leaksInLogs(commons, callers)).toEqual([]);
}, 600_000);
