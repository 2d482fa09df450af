// The Python client's types and routes, from the OpenAPI document.
import { execFileSync } from 'node:child_process';
import { isDeepStrictEqual } from 'node:util';
import { findTypeGenerator } from './tools.ts';

interface Schema {
  $ref?: string;
  type?: string;
  const?: unknown;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | false;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
}

interface Payload {
  content?: Record<string, { schema: Schema } | undefined>;
}

interface Operation {
  operationId: string;
  summary: string;
  parameters?: { in?: string; name: string; required?: boolean; schema: Schema }[];
  requestBody?: Payload;
  responses: Record<string, Payload | undefined>;
}

interface Document {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema>; responses: { Error: Payload } };
}

const PACKAGE = 'python/src/consciousness_commons';
const HEADER =
  '# Written by `npm run schema` from schema/openapi.json. After a merge conflict, run that again.';
const REF = '#/components/schemas/';
/** Limits are the service's to check, and the generator would make a type for each list's limited items. */
const KEPT = new Set(['$ref', 'type', 'const', 'enum', 'required', 'description']);
const KEYWORDS = new Set('and as async class for from global if import in is not or pass with'.split(' '));

const pascal = (name: string) =>
  name.replaceAll(/(?:^|[\W_]+)(\w)/g, (_, first: string) => first.toUpperCase());
const snake = (name: string) => name.replaceAll(/(?<=[a-z\d])(?=[A-Z])/g, '_').toLowerCase();
const jsonOf = (payload?: Payload) => payload?.content?.['application/json']?.schema;

/** One object with the path's parameters, and the query or the body. Its fields are a method's keyword arguments. */
function inputOf({ parameters = [], requestBody }: Operation, { components }: Document): Schema {
  const variantsOf = (schema: Schema = {}): Schema[] =>
    schema.$ref
      ? variantsOf(components.schemas[schema.$ref.slice(REF.length)])
      : ((schema.anyOf ?? schema.oneOf)?.flatMap(variantsOf) ?? [schema]);
  const bodies = variantsOf(jsonOf(requestBody));
  const fields = [
    ...parameters
      .filter((one) => one.in === 'path' || one.in === 'query')
      // The document has every part of a path as text, and everywhere else a step is its number.
      .map((one) => (one.name === 'step' ? { ...one, schema: { type: 'integer' } } : one)),
    ...bodies
      .flatMap(({ properties = {} }) => Object.entries(properties))
      .map(([name, schema]) => ({
        name,
        schema,
        required: bodies.every((one) => one.required?.includes(name)),
      })),
  ].map((one) => (KEYWORDS.has(one.name) ? { ...one, name: `${one.name}_` } : one));
  return {
    type: 'object',
    properties: Object.fromEntries(fields.map(({ name, schema }) => [name, schema])),
    required: fields.filter(({ required }) => required).map(({ name }) => name),
  };
}

/**
 * Gives each object a name made from its place. The generator would number them, and a new route would then rename
 * the types of others.
 */
function withNames(roots: Record<string, Schema>): Record<string, Schema> {
  const named: Record<string, Schema> = {};
  function visit(name: string, schema: Schema, isRoot = false): Schema {
    const { properties, additionalProperties, items, anyOf, oneOf } = schema;
    const result: Schema = Object.fromEntries(Object.entries(schema).filter(([key]) => KEPT.has(key)));
    if (items) result.items = visit(/[^s]s$/.test(name) ? name.slice(0, -1) : `${name}Item`, items);
    const variants = anyOf ?? oneOf;
    const isChoice = (variants?.filter((one) => one.properties).length ?? 0) > 1;
    result.anyOf = variants?.map((one, at) => {
      const tag = one.properties?.type?.const;
      if (!isChoice) return visit(isRoot ? `${name}Value` : name, one);
      if (typeof tag !== 'string') return visit(`${name}${at + 1}`, one);
      // The frames of the feed are among those of the socket, and share their classes.
      return visit(/^(Feed|Server)Frame$/.test(name) ? `${pascal(tag)}Frame` : name + pascal(tag), one);
    });
    // An object that takes any key is a plain dict, since a TypedDict would refuse the keys that it does not list.
    if (additionalProperties) result.additionalProperties = visit(`${name}Value`, additionalProperties);
    else if (properties) {
      const fields = Object.entries(properties).map(
        ([key, one]) => [key, visit(name + pascal(key), one)] as const,
      );
      result.properties = Object.fromEntries(fields);
    }
    if (!isRoot && !result.properties) return result;
    const isTaken = (!isRoot && name in roots) || (name in named && !isDeepStrictEqual(named[name], result));
    if (isTaken) return visit(`${name}Part`, schema);
    named[name] = result;
    return { $ref: REF + name };
  }
  for (const [name, schema] of Object.entries(roots)) visit(name, schema, true);
  return named;
}

/** The paths and texts of the generated modules, for the text of an OpenAPI document. */
export async function pythonFiles(openApi: string): Promise<[path: string, text: string][]> {
  const document = JSON.parse(openApi) as Document;
  const { schemas, responses } = document.components;
  const problem = jsonOf(responses.Error)?.properties?.error ?? {};
  const roots: Record<string, Schema> = {
    ...schemas,
    Problem: problem,
    ProblemCode: problem.properties?.code ?? {},
  };
  const methods: string[] = [];
  for (const [path, operations] of Object.entries(document.paths)) {
    for (const [method, operation] of Object.entries(operations)) {
      const { operationId, summary, requestBody, responses } = operation;
      // An upload has a method that is written by hand.
      if (!path.startsWith('/api/') || (requestBody && !jsonOf(requestBody))) continue;
      const name = pascal(operationId);
      const input = inputOf(operation, document);
      const takesFields = Object.keys(input.properties ?? {}).length > 0;
      if (takesFields) roots[`${name}Input`] = input;
      const success = Object.entries(responses).find(([status]) => status.startsWith('2'))?.[1];
      const isFile = Object.keys(success?.content ?? {}).some((type) => !/\/(json|event-stream)$/.test(type));
      const answer = isFile ? undefined : jsonOf(success);
      if (answer && !answer.$ref) roots[`${name}Answer`] = answer;
      const gives = answer ? `types.${answer.$ref?.slice(REF.length) ?? `${name}Answer`}` : 'bytes';
      methods.push(
        `    @route("${method.toUpperCase()}", "${path}"${answer ? '' : ', gives_bytes=True'})\n` +
          `    def ${snake(operationId)}(self${takesFields ? `, **fields: Unpack[types.${name}Input]` : ''}) -> ${gives}:\n` +
          `        ""${JSON.stringify(summary)}""\n`,
      );
    }
  }

  const types = execFileSync(
    await findTypeGenerator(),
    [
      ...['--input-file-type', 'openapi', '--output-model-type', 'typing.TypedDict'],
      ...['--target-python-version', '3.11', '--formatters', 'builtin', '--use-double-quotes'],
      ...['--use-field-description', '--use-schema-description', '--use-single-line-docstring'],
      ...[
        '--no-use-closed-typed-dict',
        '--disable-future-imports',
        '--strict-nullable',
        '--keep-model-order',
      ],
      ...['--custom-file-header', HEADER, '--ignore-pyproject'],
    ],
    {
      input: JSON.stringify({ openapi: '3.1.0', paths: {}, components: { schemas: withNames(roots) } }),
      encoding: 'utf8',
      maxBuffer: Infinity,
    },
  );
  const routes = [
    `${HEADER}\n# mypy: disable-error-code="empty-body"\n`,
    'from typing import Unpack\n',
    'from . import types\nfrom ._operation import Caller, route\n\n',
    'class Routes(Caller):',
    ...methods,
  ];
  return [
    [`${PACKAGE}/types.py`, types],
    [`${PACKAGE}/_routes.py`, routes.join('\n')],
  ];
}
