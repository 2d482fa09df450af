// Encrypted events as they travel.
import type { RoomKeyName } from '../../store/room-keys.ts';
import { type Content, identifier, isSoftFailed, type RoomEvent } from '../codec/wire.ts';

export const ENCRYPTED = 'm.room.encrypted';

/** Whether it has something to say that only a key reveals. */
export const isEncrypted = (event: RoomEvent): boolean =>
  event.type === ENCRYPTED &&
  event.state_key === undefined &&
  !event.unsigned.redacted_because &&
  !isSoftFailed(event);

/** Whether it is plain, though a client would encrypt it. Matrix leaves state, reactions and redactions plain. */
export const needsEncryption = ({ type, state_key, unsigned, decrypted }: RoomEvent): boolean =>
  !decrypted &&
  state_key === undefined &&
  !unsigned.redacted_because &&
  ![ENCRYPTED, 'm.reaction', 'm.room.redaction'].includes(type);

/**
 * A Megolm message ends with its session's signature, which covers its index, and half of that is enough to tell it by.
 * The bytes before the signature can be encoded in more than one way, so a copy need not have the same text.
 */
export const signatureOf = ({ ciphertext }: Content): string =>
  Buffer.from(String(ciphertext), 'base64').subarray(-64, -32).toString('base64');

export const keyNameOf = ({ room_id, sender, content }: RoomEvent): RoomKeyName => ({
  room_id,
  sender,
  session_id: identifier.safeParse(content.session_id).data ?? '',
});

export const startsEncryption = ({ type, state_key }: RoomEvent): boolean =>
  type === 'm.room.encryption' && state_key === '';
