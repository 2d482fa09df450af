// Encrypted events as they travel.
import type { RoomKeyName } from '../../store/room-keys.ts';
import { identifier, isSoftFailed, type RoomEvent } from '../codec/wire.ts';

export const ENCRYPTED = 'm.room.encrypted';

/** Whether it has something to say that only a key reveals. */
export const isEncrypted = (event: RoomEvent): boolean =>
  event.type === ENCRYPTED &&
  event.state_key === undefined &&
  !event.unsigned.redacted_because &&
  !isSoftFailed(event);

export const keyNameOf = ({ room_id, sender, content }: RoomEvent): RoomKeyName => ({
  room_id,
  sender,
  session_id: identifier.safeParse(content.session_id).data ?? '',
});
