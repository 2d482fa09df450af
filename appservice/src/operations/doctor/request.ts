import { z } from 'zod';
import { clip } from '../../domain/storable.ts';

/** This is longer than Synapse's own time-out for a ping, so that its explanation of a failure arrives. */
const TIMEOUT_MS = 20_000;

export interface Reply {
  /** 0 if nothing answered. */
  status: number;
  body: Record<string, unknown>;
  /** The status or the system's error, and the server's own words. */
  summary: string;
  /** The time ran out, and the connection was not refused. */
  hangs?: boolean;
}

const object = z.record(z.string(), z.unknown()).catch({});
const cause = z.object({ cause: z.object({ code: z.string() }) });
const words = z.union([z.string(), z.object({ message: z.string() }).transform(({ message }) => message)]);

/** Makes a request and never throws. It follows no redirect, so the token cannot reach another host. */
export async function request(url: string, token?: string, method = 'GET', payload?: object): Promise<Reply> {
  try {
    const response = await fetch(url, {
      method,
      body: JSON.stringify(payload),
      headers: token === undefined ? {} : { authorization: `Bearer ${token}` },
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const { status } = response;
    const body = object.parse(await response.json().catch(() => null));
    const said = words.safeParse(body.error).data;
    return { status, body, summary: `${status}${said ? `: ${clip(said, 300)}` : ''}` };
  } catch (error) {
    const hangs = error instanceof DOMException && error.name === 'TimeoutError';
    return { status: 0, body: {}, hangs, summary: cause.safeParse(error).data?.cause.code ?? 'no answer' };
  }
}
