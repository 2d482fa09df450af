/** @param {string[]} names */
const within = (...names) => `^appservice/src/(${names.join('|')})/`;

/** What each layer may import besides itself and `config`. `main.ts` wires them, and `cli` starts it. */
const MAY_IMPORT = {
  api: ['feed', 'actions', 'ledger', 'store', 'domain'],
  matrix: ['actions', 'ledger', 'store', 'domain'],
  moving: ['actions', 'ledger', 'store', 'domain'],
  actions: ['ledger', 'store', 'domain'],
  ledger: ['store', 'domain'],
  feed: ['store', 'domain'],
  store: ['domain'],
  domain: [],
  config: [],
};
const LAYERS = Object.keys(MAY_IMPORT);

/** @type {import('dependency-cruiser').IConfiguration} */
export default {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([layer, below]) => ({
      name: `${layer}-imports-downward`,
      severity: /** @type {const} */ ('error'),
      from: { path: within(layer) },
      to: { path: '^(appservice|bin)/', pathNot: within(layer, 'config', ...below) },
    })),
    {
      name: 'domain-does-no-io',
      comment: 'It may use only modules that compute.',
      severity: 'error',
      from: { path: within('domain') },
      to: {
        pathNot: [
          within('domain'),
          '^appservice/src/config/schema\\.ts$',
          '^(node:)?(crypto|buffer|util)$',
          '^node_modules/(@types/)?(zod|uuid|markdown-it)/',
        ],
      },
    },
    {
      name: 'only-store-knows-sql',
      severity: 'error',
      from: { path: [within(...LAYERS), '^appservice/src/main\\.ts$'], pathNot: within('store') },
      to: { path: '^node_modules/(@types/)?(knex|pg)/' },
    },
    {
      name: 'client-loads-no-server',
      comment: 'It takes only types from the server, all in the one file that the build spells out.',
      severity: 'error',
      from: { path: '^appservice/client/', pathNot: '^appservice/client/wire\\.ts$' },
      to: { pathNot: ['^appservice/client/', '^node_modules/(@types/)?ws/'], dependencyTypesNot: ['core'] },
    },
    {
      name: 'client-imports-only-types',
      severity: 'error',
      from: { path: '^appservice/client/wire\\.ts$' },
      to: { dependencyTypesNot: ['type-only'] },
    },
    {
      name: 'launcher-needs-no-install',
      comment: 'It runs on Node 20, before there are any dependencies.',
      severity: 'error',
      from: { path: '^bin/' },
      to: { pathNot: '^bin/', dependencyTypesNot: ['core'] },
    },
    {
      name: 'no-development-dependencies',
      severity: 'error',
      from: {},
      to: { dependencyTypes: ['npm-dev', 'npm-no-pkg'], dependencyTypesNot: ['type-only'] },
    },
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    { name: 'resolvable', severity: 'error', from: {}, to: { couldNotResolve: true } },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    // Imports of types count too.
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'require', 'node', 'default'],
    },
  },
};
