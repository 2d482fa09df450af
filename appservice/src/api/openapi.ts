import { z } from 'zod';
import { answerFrame, clientFrame, feedFrames, signalFrame, withPosition } from '../domain/schemas/frames.ts';
import { problem } from '../domain/schemas/views.ts';
import type { Features } from '../feature.ts';
import type { Route } from './route.ts';
import { routesOf } from './routes/index.ts';

type Json = Record<string, unknown>;

/** The version of the API, which moves only when it gains something. */
const VERSION = '1.0.0';

/** Leaves out what zod adds and no reader needs: a format's regular expression, and the bounds of any integer. */
export function withoutNoise({ jsonSchema }: { jsonSchema: z.core.JSONSchema.BaseSchema }): void {
  if (jsonSchema.format === 'date-time') delete jsonSchema.pattern;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
}

/** Converts schemas, and collects the named ones that they refer to. */
class Components {
  readonly schemas: Json = {};

  convert(schema: z.ZodType): Json {
    // As input, so that an answer may gain fields. In a wrapper, so that a named schema becomes a reference.
    const converted = JSON.stringify(
      z.toJSONSchema(z.object({ schema }), { io: 'input', override: withoutNoise }),
    );
    const { properties, $defs } = JSON.parse(converted.replaceAll('"#/$defs/', '"#/components/schemas/')) as {
      properties: { schema: Json };
      $defs?: Json;
    };
    Object.assign(this.schemas, $defs);
    return properties.schema;
  }
}

const TOKENS = {
  admin: 'Takes the admin token.',
  instance: "Takes an instance's token.",
  OpenID: 'Takes the `access_token` of a Matrix OpenID token.',
};

const FILE = { schema: { type: 'string', contentMediaType: 'application/octet-stream' } };

/** A flag or a time arrives as text, which is all that its schema says. What it becomes tells its real type. */
function queryValue(schema: z.ZodType, components: Components): Json {
  const converted = components.convert(schema);
  const { description } = converted;
  const read = (text?: string): unknown => schema.safeParse(text).data;
  if (read('true') === true) return { type: 'boolean', default: read(), description };
  if (read('2025-10-04T12:00:00Z') instanceof Date)
    return { type: 'string', format: 'date-time', description };
  return converted;
}

function operation(route: Route, topic: string, components: Components): Json {
  const json = (schema: z.ZodType) => ({ 'application/json': { schema: components.convert(schema) } });
  const inPath = [...route.path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string', minLength: 1, maxLength: 255 },
  }));
  const inQuery = Object.entries<z.ZodType>(route.query?.shape ?? {}).map(([name, schema]) => ({
    name,
    in: 'query',
    required: !schema.safeParse(undefined).success,
    schema: queryValue(schema, components),
  }));
  const retry = route.method === 'GET' ? [] : [{ $ref: '#/components/parameters/IdempotencyKey' }];
  return {
    operationId: route.name,
    summary: route.summary,
    ...(route.only && { description: TOKENS[route.only] }),
    tags: [topic],
    parameters: [...inPath, ...inQuery, ...retry],
    ...(route.body && {
      requestBody: { required: !route.body.safeParse({}).success, content: json(route.body) },
    }),
    ...(route.takesFile && { requestBody: { required: true, content: { '*/*': FILE } } }),
    responses: {
      200: {
        description: 'Done.',
        content: {
          ...(route.answer && json(route.answer)),
          ...Object.fromEntries([route.gives ?? []].flat().map((type) => [type, FILE])),
        },
      },
      default: { $ref: '#/components/responses/Error' },
    },
  };
}

export function openApi(features: Features): Json {
  const components = new Components();
  const paths: Record<string, Json> = {};
  for (const [topic, routes] of Object.entries(routesOf(features))) {
    for (const route of routes)
      (paths[route.path] ??= {})[route.method.toLowerCase()] = operation(route, topic, components);
  }
  const error = { 'application/json': { schema: components.convert(z.object({ error: problem })) } };
  const frames = {
    ClientFrame: components.convert(clientFrame),
    ServerFrame: components.convert(
      z.xor([...answerFrame.options, ...feedFrames(features).map(withPosition), ...signalFrame.options]),
    ),
  };
  return {
    openapi: '3.1.0',
    info: {
      title: 'Consciousness Commons',
      version: VERSION,
      description:
        'The socket at `/ws/instance/{instance_id}` carries the schemas ClientFrame and ServerFrame.',
      license: { name: 'Apache-2.0', identifier: 'Apache-2.0' },
    },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      parameters: {
        IdempotencyKey: {
          name: 'Idempotency-Key',
          in: 'header',
          description: 'For 24 hours, a repeat of the request gets the first answer and changes nothing.',
          schema: { type: 'string', minLength: 1, maxLength: 255 },
        },
      },
      responses: { Error: { description: 'Refused. The message names the cause.', content: error } },
      schemas: { ...components.schemas, ...frames },
    },
  };
}
