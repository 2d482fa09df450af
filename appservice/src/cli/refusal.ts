import { z } from 'zod';

const refusal = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

/** The API's error in the body of an answer, or undefined if something else has answered. */
export const refusalIn = (body: unknown) => refusal.safeParse(body).data?.error;
