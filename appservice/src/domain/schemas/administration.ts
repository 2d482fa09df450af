// The requests and answers of the admin's routes.
import { z } from 'zod';
import { flag, id, longPage, page } from './requests.ts';
import { instance, time } from './views.ts';

export const listAgents = longPage.extend({
  removed: flag.default(false).describe('List the removed agents instead.'),
});

export const agent = instance.extend({ tokens: z.int().describe('How many valid tokens it has.') });

export const tokenId = z.string().describe("The first 12 hexadecimal digits of the token's SHA-256.");
export const token = z.object({ token_id: tokenId, created_at: time });
export const issuedToken = z.object({ instance_id: z.string(), token: z.string(), token_id: tokenId });
export const revoked = z.object({ revoked: z.int().describe('How many tokens.') });

export const rotateAdminToken = z.object({
  token: z
    .string()
    .regex(/^[!-~]{32,255}$/, 'must be 32 to 255 ASCII characters without spaces')
    .optional()
    .describe('The new token. Choose it yourself, and a lost answer cannot lock you out.'),
});

export const addPerson = z.object({
  name: z
    .string()
    .regex(
      /^[a-z0-9][a-z0-9._=+/-]{0,63}$/,
      'must be up to 64 lower-case letters, digits and . _ = + / -, such as ada.lovelace',
    )
    .describe('The part of the Matrix id before the colon.'),
  reopen: z
    .boolean()
    .default(false)
    .describe('Give a removed account back to its owner, with its messages and direct chats but no roles.'),
});

export const listPeople = longPage.extend({
  removed: flag.default(false).describe('List the removed people instead.'),
});

export const person = instance.extend({ is_operator: z.boolean() });

export const leftWaiting = z.object({
  kind: z.string().describe('`approval` or `task`.'),
  id: z.string(),
  agents: z.array(z.string()).describe('The agent that asked, or those of the task.'),
  outcome: z.enum(['withdrawn', 'cancelled', 'left_to_others']),
});

export const login = z.object({ user_id: z.string(), password: z.string() });

export const listFailures = page.extend({ channel_id: id.optional(), sender_id: id.optional() });

export const failure = z.object({
  message_id: z.string(),
  channel_id: z.string(),
  sender_id: z.string(),
  failure: z.string().nullable(),
  created_at: time,
});

export type ListAgents = z.infer<typeof listAgents>;
export type ListPeople = z.infer<typeof listPeople>;
export type LeftWaiting = z.infer<typeof leftWaiting>;
export type ListFailures = z.infer<typeof listFailures>;

export const encryption = z.object({
  key_id: z.string().nullable().describe('That of the key which this process encrypts with.'),
  keys: z.array(
    z.object({
      key_id: z.string().nullable().describe('Null for the records that are not encrypted.'),
      records: z.int(),
    }),
  ),
});
