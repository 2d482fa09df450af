// Holds what the API and the sockets say against the OpenAPI document, so that every story tests it.
import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { ERROR_STATUS, type ErrorCode } from '../../src/domain/errors.ts';
import { onCleanup } from './cleanup.ts';

interface Operation {
  responses: Record<string, { content: Record<string, unknown> }>;
}

interface Document {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: { ServerFrame: { oneOf: { properties: { type: { const: string } } }[] } } };
}

/** The document lets an answer gain fields, for the sake of clients. A test must notice when one does. */
function closed(_key: string, value: unknown): unknown {
  const schema = value as Record<string, unknown> | null;
  return schema?.type === 'object' && schema.properties ? { additionalProperties: false, ...schema } : value;
}

/** Validates against parts of a JSON document, in which no object may have a field that it does not name. */
export function validatorOf(source: object): (place: string[], value: unknown) => string | null {
  const ajv = new Ajv2020({ allErrors: true, allowUnionTypes: true, inlineRefs: false });
  formats.default(ajv);
  // Its top-level keys are only the way to the schemas.
  for (const key of Object.keys(source)) if (!ajv.RULES.keywords[key]) ajv.addKeyword(key);
  ajv.addSchema(JSON.parse(JSON.stringify(source), closed) as object, 'source');
  return (place, value) => {
    const pointer = place.map((step) => encodeURIComponent(step.replaceAll('/', '~1'))).join('/');
    if (ajv.validate(`source#/${pointer}`, value)) return null;
    return (ajv.errors ?? [])
      .map(({ instancePath, message = '', params }) => `${instancePath} ${message} ${JSON.stringify(params)}`)
      .join('; ');
  };
}

let loaded: { document: Document; faultAt: ReturnType<typeof validatorOf> } | undefined;

function load() {
  if (loaded) return loaded;
  // The committed file, which a test keeps fresh. Making it here would load the whole service in every story.
  const file = new URL('../../../schema/openapi.json', import.meta.url);
  const document = JSON.parse(readFileSync(file, 'utf8')) as Document;
  return (loaded = { document, faultAt: validatorOf(document) });
}

const JSON_BODY = ['content', 'application/json', 'schema'];

/** Of two paths that both match, one without parameters wins, and then the earlier, as in the service. */
const templateOf = (path: string): string | undefined =>
  path in load().document.paths
    ? path
    : Object.keys(load().document.paths).find((template) =>
        new RegExp(`^${template.replaceAll(/\{\w+\}/g, '[^/]+')}/?$`, 'i').test(path),
      );

export interface Exchange {
  method: string;
  /** Without the query. */
  path: string;
  status: number;
  mediaType: string;
  body: unknown;
}

/** How an answer departs from the document, or null. */
export function answerFault({ method, path, status, mediaType, body }: Exchange): string | null {
  const { document, faultAt } = load();
  if (status >= 400) {
    const fault = faultAt(['components', 'responses', 'Error', ...JSON_BODY], body);
    if (fault !== null) return fault;
    const { code } = (body as { error: { code: ErrorCode } }).error;
    return ERROR_STATUS[code] === status ? null : `the status of ${code} is ${ERROR_STATUS[code]}`;
  }
  const template = templateOf(path) ?? '';
  const verb = method.toLowerCase();
  const content = document.paths[template]?.[verb]?.responses[String(status)]?.content;
  if (!content) return 'no such answer is documented';
  if (!(mediaType in content)) return '*/*' in content ? null : `${mediaType} is not documented`;
  if (mediaType !== 'application/json') return null;
  return faultAt(['paths', template, verb, 'responses', String(status), ...JSON_BODY], body);
}

/** How a frame departs from ServerFrame, or null. */
export function frameFault(frame: { type: string }): string | null {
  const { document, faultAt } = load();
  // Against its own branch, since the errors of all the others would bury the one that matters.
  const branch = document.components.schemas.ServerFrame.oneOf.findIndex(
    ({ properties }) => properties.type.const === frame.type,
  );
  if (branch < 0) return 'no such frame is documented';
  return faultAt(['components', 'schemas', 'ServerFrame', 'oneOf', String(branch)], frame);
}

let checking = true;

/** For a benchmark, which must not time the validator. */
export function skipContractChecks(): void {
  checking = false;
}

/** Fails the test file at its end, so that a wait which swallows errors cannot hide a breach. */
function breach(what: string, fault: string | null, value: unknown): Error | null {
  if (fault === null) return null;
  const shown = inspect(value, { depth: 6, maxStringLength: 200, maxArrayLength: 5 });
  const error = new Error(`${what} departs from the OpenAPI document: ${fault}\n${shown}`);
  onCleanup(() => Promise.reject(error));
  return error;
}

/** Only the Commons serves `/api/`, so calls to Synapse pass unchecked. */
export function checkAnswer(exchange: Exchange): void {
  const { method, path, status, body } = exchange;
  if (!checking || !path.startsWith('/api/') || method === 'HEAD') return;
  if (path === '/api/openapi.json' && status === 200) return;
  const error = breach(`The ${status} to ${method} ${path}`, answerFault(exchange), body);
  if (error) throw error;
}

export function checkFrame(frame: { type: string }): void {
  if (checking) breach(`The frame ${frame.type}`, frameFault(frame), frame);
}
