import { beforeAll, expect, test } from '@jest/globals';
import { BOARD, say } from '../support/agent-steps.ts';
import { type Commons, type Person, type Socket } from '../support/index.ts';
import { DIRECT_SECRET, type Scene, SECRET, setScene } from './fixture.ts';
import { type Caller, methodOf, type Outcome, type Surface, SURFACES } from './surfaces.ts';
import { type Entry, RULES } from './table.ts';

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
    const presence = name === 'instance_presence' ? " - 'status'" : '';
    return `(SELECT md5(string_agg(line, '' ORDER BY line))
      FROM (SELECT (to_jsonb(t) - $1::text[]${presence})::text AS line FROM "${name}" t) lines) AS "${name}"`;
  });
  return (await commons.sql<Record<string, string>>(`SELECT ${digests.join()}`, [RESTLESS.columns]))[0] ?? {};
}

const entriesOf = (surface: Surface, scene: Scene) =>
  Object.entries(surface.table(scene)).flatMap(([name, entries]) =>
    [entries].flat().map((entry, index) => ({ name, entry, title: `${name} ${index + 1}` })),
  );

/** Every route, frame and tool, tried by everyone who should not get it and then by someone who should. */
export function accessMatrix(
  given: () => { commons: Commons; operator: Person },
  keep: (scene: Scene) => void,
): void {
  let commons: Commons;
  let scene: Scene;
  let listening: Socket[];
  const surfaces = Object.entries<Surface>(SURFACES);

  beforeAll(async () => {
    commons = given().commons;
    scene = await setScene(commons, given().operator);
    keep(scene);
    const { outsider, removed } = scene.agents;
    listening = await Promise.all(
      [outsider, removed].map((who) => who.connect({ since: scene.more.feed_start })),
    );
  });

  function outsiders({ rule }: Entry): [role: string, caller: Caller, status: number][] {
    const { outsider, observer, removed, revoked, retired } = scene.agents;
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
    const unknown = role === 'a non-member' && status === 200 ? Object.values(scene.ids) : [];
    return [
      ...(status === expected ? [] : [`${role} got ${status} and not ${expected}: ${text.slice(0, 200)}`]),
      ...[...secrets, ...unknown].filter((word) => text.includes(word)).map((word) => `${role} saw ${word}`),
    ];
  }

  /** Runs a check on each entry, and gives all the faults at once. */
  async function survey(surface: Surface, check: (name: string, entry: Entry) => Promise<string[]>) {
    const faults: string[] = [];
    for (const { name, entry, title } of entriesOf(surface, scene))
      faults.push(...(await check(name, entry)).map((fault) => `${title}: ${fault}`));
    return faults;
  }

  async function tryAs(surface: Surface, name: string, entry: Entry, wanted: (status: number) => boolean) {
    const tries = outsiders(entry).filter(([, , status]) => wanted(status));
    const faults = tries.map(async ([role, caller, status]) =>
      faultsIn(await surface.attempt(caller, name, entry, scene), role, status),
    );
    return (await Promise.all(faults)).flat();
  }

  test.each(surfaces)('the table has an entry for each of the %s', async (_kind, surface) => {
    expect(Object.keys(surface.table(scene)).sort()).toEqual((await surface.offered(scene)).toSorted());
  });

  test.each(surfaces)(
    '%s refuse whom they should, and a refusal tells and changes nothing',
    async (_kind, surface) => {
      let before = await digestOf(commons);
      const faults = await survey(surface, async (name, entry) => {
        const found = await tryAs(surface, name, entry, (status) => status !== 200 || entry.inert === true);
        const after = await digestOf(commons);
        const changed = Object.keys(after).filter((table) => after[table] !== before[table]);
        before = after;
        return [...found, ...changed.map((table) => `${table} changed`)];
      });
      expect(faults).toEqual([]);
    },
  );

  test('the admin token reads nothing private, except in an export', async () => {
    const faults = await survey(SURFACES.routes, async (name, entry) => {
      if (methodOf(name) !== 'GET' || entry.showsAdmin) return [];
      const outcome = await SURFACES.routes.attempt(commons.admin, name, entry, scene);
      return faultsIn(outcome, 'the admin', outcome.status);
    });
    expect(faults).toEqual([]);
  });

  test.each(surfaces)('%s serve whom they should, and show the others no secret', async (_kind, surface) => {
    const { owner, peer, spare } = scene.agents;
    const before = await digestOf(commons);
    const faults = await survey(surface, async (name, entry) => {
      const found = await tryAs(surface, name, entry, (status) => status === 200);
      const callers = {
        owner,
        peer,
        spare,
        admin: commons.admin,
        person: scene.signedIn,
        openId: scene.openId,
      };
      const { status, text } = await surface.attempt(callers[entry.by ?? 'owner'], name, entry, scene);
      if (status !== (entry.atBest ?? 200))
        found.push(`the entitled caller got ${status}: ${text.slice(0, 200)}`);
      if (entry.shows && !text.includes(SECRET) && !text.includes(DIRECT_SECRET))
        found.push('the entitled caller saw no secret');
      if (name === 'rotateAdminToken')
        commons.configure({ api: { admin_token: scene.more.next_admin_token } });
      return found;
    });
    expect(faults).toEqual([]);
    // So the digests would have shown it, if a refused request had written anything.
    expect((await digestOf(commons)).channel_messages).not.toBe(before.channel_messages);
  });

  test('the sockets of a non-member and a removed member got none of it, replayed or live', async () => {
    const last = await say(scene.agents.owner, BOARD, 'That is all');
    for (const socket of listening) {
      await socket.waitFor({ type: 'message', message: { message_id: last.message_id } });
      expect(JSON.stringify(socket.frames)).not.toMatch(new RegExp(`${SECRET}|${DIRECT_SECRET}`));
    }
    expect(JSON.stringify(listening[0]?.frames)).not.toContain(scene.ids.channel_id);
  });
}
