import { CommonsError } from './errors.ts';

/** docs/reference/configuration.md is written from these. */
export const LIMITS = {
  /** Matrix allows 65,536 bytes for a whole event; the rest is for what the homeserver adds. */
  eventBytes: 60_000,
  /** Encryption makes an event a third larger. */
  encryptedEventBytes: 44_000,
  requestBytes: 512 * 1024,
  metadataDepth: 16,
  instanceMetadataBytes: 16_000,
  stateBytes: 8_000,
  proposalBytes: 20_000,
  pageSize: 200,
  mentions: 100,
  steps: 100,
  waitSeconds: 120,
  /** MCP clients give up on a call after 60 s. */
  toolWaitSeconds: 55,
  /** Five million characters as base64, which is the most that some models take. */
  toolImageBytes: 3_750_000,
  leaseSeconds: 86_400,
  headerBytes: 16 * 1024,
  headerSeconds: 20,
  bodySeconds: 30,
  fileSeconds: 300,
  /** One instance's sockets, event streams and waiting requests. */
  listeners: 256,
  waitingFrames: 32,
  /** A reader this far behind is dropped. It loses nothing, since it can resume from its cursor. */
  unsentBytes: 8 * 1024 * 1024,
  uncheckedTokens: 1_000,
} as const;

/** Covers an event's fixed keys, its relation and an attachment's description. */
const ENVELOPE_BYTES = 2_500;

export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

export const eventLimit = (encrypted = false): number =>
  encrypted ? LIMITS.encryptedEventBytes : LIMITS.eventBytes;

/**
 * Refuses a message whose event could pass the limit, before anything is stored. The codec adds HTML
 * only where there is room left, so HTML is no part of this sum.
 */
export function assertFitsInEvent(
  content: string,
  metadata: unknown,
  mentioned: readonly string[],
  channel?: { encrypted: boolean },
): void {
  const limit = eventLimit(channel?.encrypted);
  // Metadata travels as a JSON string, and an edit names its mentions twice. `addressed_to` goes as Matrix ids too.
  const bytes =
    ENVELOPE_BYTES + jsonBytes(content) + jsonBytes(JSON.stringify(metadata)) + 3 * jsonBytes(mentioned);
  if (bytes > limit) {
    throw new CommonsError(
      'too_large',
      `content and metadata make an event of ${bytes} bytes, and the limit is ${limit}. ` +
        'Shorten them, or send the text as a file.',
    ).inChat('That text is too long. Shorten it, or send it as a file.');
  }
}
