import type { Request } from 'express';
import type { Readable } from 'node:stream';
import { z } from 'zod';
import { parse } from '../domain/schemas/parse.ts';
import type { ApiCall } from './calls.ts';

type NamesIn<Path> = Path extends `${string}{${infer Name}}${infer Rest}` ? Name | NamesIn<Rest> : never;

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
  name: string;
  summary: string;
  /** Whose token it takes. By default, anyone's. */
  only?: 'admin' | 'instance';
  query?: Query;
  body?: Body;
  /** The body is a file, which the handler reads from the request. */
  takesFile?: true;
  answer?: Answer;
  /** The media type of an answer that is not JSON. */
  gives?: string;
}

export interface Route extends Description<z.ZodObject, z.ZodType, z.ZodType> {
  method: string;
  /** With parameters in braces. */
  path: string;
  run(call: ApiCall, request: Request, body: unknown): Promise<unknown>;
}

/** One declaration validates the request, types the handler and describes the route in the OpenAPI file. */
export function route<
  Path extends string,
  Query extends z.ZodObject = z.ZodObject<Record<string, never>>,
  Body extends z.ZodType = z.ZodUnknown,
  Answer extends z.ZodType = z.ZodNever,
>(
  line: `${'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'} ${Path}`,
  description: Description<Query, Body, Answer>,
  handle: (
    call: ApiCall,
    input: Record<NamesIn<Path>, string> & { query: z.output<Query>; body: z.output<Body>; request: Request },
  ) => Promise<NoInfer<z.output<Answer>> | Download>,
): Route {
  const [method = '', path = ''] = line.split(' ');
  return {
    ...description,
    method,
    path,
    run: (call, request, body) =>
      handle(call, {
        ...(call.subject as Record<NamesIn<Path>, string>),
        query: parse(description.query ?? z.object(), request.query) as z.output<Query>,
        body: (description.body && parse(description.body, body)) as z.output<Body>,
        request,
      }),
  };
}
