// What a feature owes the chat core, and what the core must not know of a feature.
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { toolsOf } from '../../src/api/mcp/server.ts';
import { routesOf } from '../../src/api/routes/index.ts';
import type { Features } from '../../src/feature.ts';
import { FEATURES } from '../../src/features/index.ts';
import { commandsOf } from '../../src/matrix/commands/bot.ts';
import { closeDatabase, openDatabase, rows } from '../../src/store/database.ts';
import { migrate } from '../../src/store/migrations.ts';
import { emptyDatabase } from '../support/cluster.ts';

const declared = (FEATURES as Features).flatMap((feature) => Object.keys(feature.tables ?? {}));

const sourceOf = (pattern: string): string =>
  globSync(join(packageRoot, 'appservice/src', pattern))
    .map((file) => readFileSync(file, 'utf8'))
    .join('\n');

const isQueriedIn = (source: string) => (table: string) =>
  new RegExp(String.raw`(FROM |JOIN |INTO |UPDATE |(table|join|Join|from)(<.*>)?\(')${table}\b`).test(source);

test('every table belongs to the core, or to one feature that says how its text is erased', async () => {
  const db = openDatabase(await emptyDatabase(), { key: null, other_keys: [] }, () => undefined);
  await migrate(db);
  const found = await rows<{ tablename: string }>(
    db,
    // A feature may declare a view too, as a list of the data export.
    `SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename NOT LIKE 'knex%'
     UNION SELECT viewname FROM pg_views WHERE viewname = ANY (?)`,
    [declared],
  );
  await closeDatabase(db);

  const isOfCore = isQueriedIn(sourceOf('store/*.ts'));
  const others = found.map(({ tablename }) => tablename).filter((table) => !isOfCore(table));
  expect(others.toSorted()).toEqual(declared.toSorted());
});

test("the core's SQL names no feature's table", () => {
  expect(declared.filter(isQueriedIn(sourceOf('{store,ledger,feed,actions,api,matrix}/**/*.ts')))).toEqual(
    [],
  );
  expect(declared.filter(isQueriedIn(sourceOf('features/*/store.ts')))).toContain('patterns');
});

test('no two features, nor a feature and the core, use one name for a command, a tool or a route', () => {
  const features: Features = FEATURES;
  const repeated = (names: string[]) => names.filter((name, index) => names.indexOf(name) !== index);
  const commands = [...commandsOf([]).keys(), ...features.flatMap((one) => Object.keys(one.commands ?? {}))];
  const routes = Object.values(routesOf(FEATURES)).flat();
  expect({
    commands: repeated(commands),
    tools: repeated(toolsOf(features).map((tool) => tool.listed.name)),
    routes: repeated(routes.map(({ method, path }) => `${method} ${path}`)),
  }).toEqual({ commands: [], tools: [], routes: [] });
});
