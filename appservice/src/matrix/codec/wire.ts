// Matrix's events as they travel. docs/reference/matrix-events.md specifies ours.
import { z } from 'zod';
import { MATRIX_ID } from '../../domain/ids.ts';
import { repairJson } from '../../domain/storable.ts';

export const NS = 'org.consciousness_commons';

/** Our event types. */
export const TYPE = {
  channel: `${NS}.channel`,
  instance: `${NS}.instance`,
  state: `${NS}.consciousness_state`,
  transition: `${NS}.phase_transition`,

  nudge: `${NS}.nudge`,
} as const;

/** Our keys in an event's content. */
export const KEY = {
  message: `${NS}.message`,
  txn: `${NS}.txn`,
  aside: `${NS}.aside`,
  digest: `${NS}.digest`,
  replyTo: `${NS}.reply_to`,
  rewrites: `${NS}.rewrites`,
  public: `${NS}.public`,
  instanceType: `${NS}.instance_type`,
  commons: `${NS}.commons`,
  unheard: `${NS}.unheard`,
} as const;

export type Content = Record<string, unknown>;

export interface Outgoing {
  type: string;
  content: Content;
}

/** A part that is wrong counts as absent, so that it cannot cost the event. */
export const lenient = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);

export const identifier = z.string().min(1).max(255);
export const userId = identifier.regex(MATRIX_ID);
export const content = z.record(z.string(), z.unknown());

/** Milliseconds, within the years that every client and database can hold. */
export const timestamp = z.int().min(0).max(Date.UTC(2999, 0));

const strippedState = lenient(z.array(z.object({ type: z.string(), content }).nullable().catch(null)));

const roomEvent = z.object({
  event_id: identifier,
  room_id: identifier,
  sender: userId,
  type: z.string(),
  origin_server_ts: timestamp.catch(() => Date.now()),
  content: content.catch({}),
  state_key: lenient(z.string()),
  redacts: lenient(identifier),
  // Only where the federation format was asked for.
  depth: lenient(z.number()),
  prev_events: lenient(z.array(identifier)),
  invite_room_state: strippedState,
  unsigned: z.looseObject({ prev_content: lenient(content), invite_room_state: strippedState }).catch({}),
});

export type RoomEvent = z.infer<typeof roomEvent> & {
  /** Set by decryption. Parsing drops it, so a homeserver cannot claim it. */
  decrypted?: { signature: string; wasMoved: boolean };
};

/** Null for what is not an event at all. What comes out can be stored. */
export const parseEvent = (raw: unknown): RoomEvent | null =>
  roomEvent.safeParse(repairJson(raw)).data ?? null;

/** Matrix refuses floats, so free-form JSON travels as a string. */
export const packedJson = z.string().transform((text, context) => {
  try {
    return repairJson(JSON.parse(text));
  } catch {
    context.addIssue('not JSON');
    return z.NEVER;
  }
});

/** Synapse pushes these to an appservice, though it shows them to no client. */
export const isSoftFailed = ({ unsigned }: RoomEvent): boolean =>
  unsigned['io.element.synapse.soft_failed'] === true ||
  unsigned['io.element.synapse.policy_server_spammy'] === true;

export const date = timestamp.transform((ms) => new Date(ms));
export const orNull = <Schema extends z.ZodType>(schema: Schema) => schema.nullable().catch(null);
