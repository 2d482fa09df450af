/** @param {string[]} names */
const within = (...names) => `^appservice/src/(${names.join('|')})/`;

/** What each layer of the chat core may import besides itself and `config`. */
const CORE = {
  api: ['feed', 'actions', 'ledger', 'store', 'domain'],
  matrix: ['actions', 'ledger', 'store', 'domain'],
  actions: ['ledger', 'store', 'domain'],
  ledger: ['store', 'domain'],
  feed: ['store', 'domain'],
  store: ['domain'],
  domain: [],
  config: [],
};
const LAYERS = Object.keys(CORE);

/** The other features that a feature may import. One that is not named here imports none. */
const FEATURES = {
  agents: ['approvals', 'tasks'],
  patterns: ['privacy', 'search'],
  recall: ['patterns'],
  schedules: ['tasks'],
};

/** Search fetches its model as the stack fetches a tool. */
const FETCHING = ['^bin/launcher/', '^appservice/src/stack/download\\.ts$'];

/** These answer an agent's inbox with the client's loop. */
const CLIENTS = ['webhooks'];
const CLIENT = '^appservice/client/';

/** The types through which the core knows features. It names every layer, and every layer names it. */
const CONTRACT = '^appservice/src/feature\\.ts$';

/** @type {import('dependency-cruiser').IConfiguration} */
export default {
  forbidden: [
    ...Object.entries(CORE).map(([layer, below]) => ({
      name: `${layer}-imports-downward`,
      severity: /** @type {const} */ ('error'),
      from: { path: within(layer) },
      to: { path: '^(appservice|bin)/', pathNot: [within(layer, 'config', ...below), CONTRACT] },
    })),
    {
      name: 'contract-is-only-types-of-the-core',
      severity: 'error',
      from: { path: CONTRACT },
      to: { dependencyTypesNot: ['type-only'] },
    },
    {
      name: 'only-main-hands-features-to-the-core',
      severity: 'error',
      from: { path: [CONTRACT, '^appservice/src/routines\\.ts$'] },
      to: { path: within('features') },
    },
    {
      name: 'features-import-the-core',
      severity: 'error',
      from: {
        path: '^appservice/src/features/([^/]+)/',
        pathNot: within(...Object.keys(FEATURES).map((name) => `features/${name}`)),
      },
      to: {
        path: '^(appservice|bin)/',
        pathNot: [within(...LAYERS, 'features/$1'), CONTRACT, CLIENT, ...FETCHING],
      },
    },
    {
      name: 'few-features-import-the-client',
      severity: 'error',
      from: { path: within('features'), pathNot: within(...CLIENTS.map((name) => `features/${name}`)) },
      to: { path: CLIENT },
    },
    ...Object.entries(FEATURES).map(([name, others]) => ({
      name: `${name}-imports-named-features`,
      severity: /** @type {const} */ ('error'),
      from: { path: within(`features/${name}`) },
      to: {
        path: '^(appservice|bin)/',
        pathNot: [within(...LAYERS, ...[name, ...others].map((one) => `features/${one}`)), CONTRACT],
      },
    })),
    {
      name: 'stack-imports-downward',
      severity: 'error',
      from: { path: within('stack') },
      to: { path: within('operations', 'cli') },
    },
    {
      name: 'operations-import-downward',
      severity: 'error',
      from: { path: within('operations') },
      to: { path: within('cli') },
    },
    {
      name: 'runner-is-a-client',
      comment: 'It uses the public API alone, so whatever a hosted agent can do, any agent can.',
      severity: 'error',
      from: { path: within('runner') },
      to: {
        path: '^(appservice|bin)/',
        pathNot: [
          within('runner'),
          '^appservice/client/',
          '^appservice/src/config/hosted\\.ts$',
          '^appservice/src/domain/markdown/reasoning\\.ts$',
        ],
      },
    },
    {
      name: 'domain-does-no-io',
      comment: 'It may use only modules that compute.',
      severity: 'error',
      from: { path: within('domain') },
      to: {
        pathNot: [
          within('domain'),
          CONTRACT,
          '^appservice/src/config/schema\\.ts$',
          '^(node:)?(crypto|buffer|util)$',
          '^node_modules/(@types/)?(zod|uuid|markdown-it|markdown-it-cjk-friendly|porter2|fastest-levenshtein|lru-cache)/',
        ],
      },
    },
    {
      name: 'only-store-knows-sql',
      severity: 'error',
      from: {
        path: [within(...LAYERS, 'features'), '^appservice/src/main\\.ts$'],
        pathNot: [within('store'), '/store\\.ts$'],
      },
      to: { path: '^node_modules/(@types/)?(knex|pg)/' },
    },
    {
      name: 'features-run-sql-in-their-store',
      severity: 'error',
      from: { path: within('features'), pathNot: '/store\\.ts$' },
      to: { path: '^appservice/src/store/statements\\.ts$' },
    },
    {
      name: 'feature-schemas-do-no-io',
      severity: 'error',
      from: { path: '^appservice/src/features/[^/]+/(schemas|notices)\\.ts$' },
      to: {
        pathNot: [within('domain'), CONTRACT, '/features/[^/]+/(schemas|words)\\.ts$', '^node_modules/zod/'],
      },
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
    {
      name: 'no-cycles',
      severity: 'error',
      comment: "The contract and the client's wire types hold only types, and each names every part.",
      from: {},
      to: { circular: true, viaOnly: { pathNot: `${CONTRACT}|${CLIENT}wire\\.ts$` } },
    },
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
