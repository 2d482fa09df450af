import type { Readable } from 'node:stream';
import type { Request } from 'express';
import { z } from 'zod';
import type { ActionName } from '../domain/feature-types.ts';
import { parse } from '../domain/schemas/parse.ts';
import type { ApiCall } from './calls.ts';

type NamesIn<Path> = Path extends `${string}{${infer Name}}${infer Rest}` ? Name | NamesIn<Rest> : never;

const noQuery = z.object();

/** An answer that is not JSON. */
export class Download {
  readonly headers: Record<string, string>;
  readonly body: Readable | string;

  constructor(headers: Record<string, string>, body: Readable | string) {
    this.headers = headers;
    this.body = body;
  }
}

interface Description<Query, Body, Answer> {
  /** Its operation id, and its name in the audit log. */
  name: ActionName;
  summary: string;
  /** Whose token it takes. By default, the admin's or any instance's. */
  only?: 'admin' | 'instance' | 'OpenID';
  query?: Query;
  /** Whether a request only looks at an agent from outside, and so does not count as its presence. */
  isOnlooking?: (request: Request) => boolean;
  body?: Body;
  /** The body is a file, which the handler reads from the request. */
  takesFile?: true;
  answer?: Answer;
  /** The media types of an answer that is not JSON. */
  gives?: string | string[];
}

export interface Route extends Description<z.ZodObject, z.ZodType, z.ZodType> {
  method: string;
  /** With parameters in braces. */
  path: string;
  run(call: ApiCall, request: Request, body: unknown): Promise<unknown>;
}

/** A query as a caller gives it: what has a default may be left out, and numbers and flags are not text yet. */
type Given<Input, Output> = {
  [Key in keyof Input]: NonNullable<Output[Key & keyof Output]> extends Date
    ? Date | string
    : Output[Key & keyof Output];
};

/** A route that keeps its types, for the client. `contract` never has a value. */
export interface TypedRoute<Line extends string, Query, Body, Answer> extends Route {
  contract?: {
    line: Line;
    input: { [Name in NamesIn<Line>]: Name extends 'step' ? number : string } & z.input<Body> &
      (string extends keyof z.input<Query> ? unknown : Given<z.input<Query>, z.output<Query>>);
    answer: z.output<Answer>;
  };
}

/** One declaration validates the request, types the handler and the client, and fills the OpenAPI file. */
export function route<
  Line extends `${'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'} /${string}`,
  Query extends z.ZodObject = z.ZodObject<Record<string, never>>,
  Body extends z.ZodType = z.ZodUnknown,
  Answer extends z.ZodType = z.ZodNever,
>(
  line: Line,
  description: Description<Query, Body, Answer>,
  handle: (
    call: ApiCall,
    input: Record<NamesIn<Line>, string> & { query: z.output<Query>; body: z.output<Body>; request: Request },
  ) => Promise<NoInfer<z.output<Answer>> | Download>,
): TypedRoute<Line, Query, Body, Answer> {
  const [method = '', path = ''] = line.split(' ');
  return {
    ...description,
    method,
    path,
    run: (call, request, body) =>
      handle(call, {
        ...(call.subject as Record<NamesIn<Line>, string>),
        query: parse(description.query ?? noQuery, request.query) as z.output<Query>,
        body: (description.body && parse(description.body, body)) as z.output<Body>,
        request,
      }),
  };
}
