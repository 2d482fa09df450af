import { z } from 'zod';
import { repairJson } from '../../domain/storable.ts';
import { getRoomKey, keepRoomKey, type RoomKeyName } from '../../store/room-keys.ts';
import { relationOf } from '../codec/decode-message.ts';
import { type Content, content, type RoomEvent } from '../codec/wire.ts';
import { type CryptoParts, readKeyCopy } from './copies.ts';
import { ENCRYPTED, isEncrypted, keyNameOf, signatureOf } from './events.ts';
import type { Megolm } from './megolm.ts';

/** The library cannot drop one key, so after this many it starts afresh. */
const KEYS_IN_MEMORY = 2_000;

/** The homeserver authorises a redaction, and it cannot have seen one that is encrypted. */
const NEVER_INSIDE = ['m.room.redaction', ENCRYPTED];

const plaintext = z.object({ type: z.string().refine((type) => !NEVER_INSIDE.includes(type)), content });

/** Whether the relation that servers see names other events than the one in the ciphertext. */
function wasMoved(inside: Content, outside: Content): boolean {
  const targetsIn = (given: Content) => {
    const { event_id, 'm.in_reply_to': reply } = relationOf(given);
    return [event_id, reply?.event_id].filter((id) => id !== undefined);
  };
  const meant = targetsIn(inside);
  // A client may have encrypted its own name for an event that it had not sent yet.
  if (meant.length === 0 || meant.some((id) => !id.startsWith('$'))) return false;
  return targetsIn(outside).join() !== meant.join();
}

/** A relation counts where servers see it. They make no use of a mere reply, so a client may leave that inside. */
function carrierOfRelation(inside: Content, outside: Content): Content {
  const { rel_type, event_id, 'm.in_reply_to': reply } = relationOf(inside);
  const isMereReply = !rel_type && !event_id && reply?.event_id.startsWith('$') === true;
  return isMereReply && outside['m.relates_to'] === undefined ? inside : outside;
}

/** The sender chooses the plaintext, so only its type and content count. */
function withPlaintext(event: RoomEvent, decrypted: unknown): RoomEvent {
  const { type = 'm.dummy', content: inside = {} } = plaintext.safeParse(repairJson(decrypted)).data ?? {};
  const { 'm.relates_to': _, ...content } = inside;
  const carrier = carrierOfRelation(inside, event.content);
  const relation = carrier['m.relates_to'];
  return {
    ...event,
    type,
    content: { ...content, ...(relation !== undefined && { 'm.relates_to': relation }) },
    decrypted: { signature: signatureOf(event.content), wasMoved: wasMoved(inside, carrier) },
  };
}

const textOf = ({ room_id, session_id, sender }: RoomKeyName): string =>
  JSON.stringify([room_id, session_id, sender]);

/** Decrypts events with the room keys in the database. It needs no device, so it works on any replica and in any command. */
export class Decryptor {
  readonly #parts: CryptoParts;
  #loaded: { megolm: Promise<Megolm>; keys: Set<string> } | undefined;

  constructor(parts: CryptoParts) {
    this.#parts = parts;
  }

  /** The same events in the same order. Those that cannot be decrypted stay as they are. */
  async open(events: readonly RoomEvent[]): Promise<RoomEvent[]> {
    const opened = [];
    for (const event of events) opened.push(isEncrypted(event) ? await this.#openOne(event) : event);
    return opened;
  }

  /** Like `open`, but a key that the database lacks is first brought back from the homeserver's copies. */
  async recover(events: readonly RoomEvent[]): Promise<RoomEvent[]> {
    const opened = await this.open(events);
    const lacking = new Map(
      opened
        .filter(isEncrypted)
        .map(keyNameOf)
        .map((name) => [textOf(name), name]),
    );
    let found = false;
    for (const name of lacking.values()) {
      const copy = await readKeyCopy(this.#parts, name);
      if (copy) await keepRoomKey(this.#parts.db, copy);
      found ||= copy !== undefined;
    }
    return found ? this.open(opened) : opened;
  }

  async #openOne(event: RoomEvent): Promise<RoomEvent> {
    const name = keyNameOf(event);
    let loaded = this.#loaded;
    let decrypted = loaded?.keys.has(textOf(name)) ? await (await loaded.megolm).decrypt(event) : null;
    if (decrypted === null) {
      // Even if the key is loaded, the database may now have one that reaches further back.
      const key = await getRoomKey(this.#parts.db, name);
      if (!key) return event;
      loaded = this.#load();
      const megolm = await loaded.megolm;
      await megolm.add(key);
      loaded.keys.add(textOf(name));
      decrypted = await megolm.decrypt(event);
    }
    return decrypted === null ? event : withPlaintext(event, decrypted);
  }

  #load() {
    if (!this.#loaded || this.#loaded.keys.size >= KEYS_IN_MEMORY)
      this.#loaded = { megolm: import('./megolm.ts').then(({ Megolm }) => Megolm.start()), keys: new Set() };
    return this.#loaded;
  }
}
