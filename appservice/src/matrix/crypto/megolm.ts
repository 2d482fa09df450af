import type { RoomKey } from '../../store/room-keys.ts';
import type { RoomEvent } from '../codec/wire.ts';
import * as sdk from './library.ts';

/** Decrypts with the room keys that it is given. It is nobody's device, and stores nothing. */
export class Megolm {
  readonly #machine: sdk.OlmMachine;
  /** Like Element, it reads what an unverified device says. */
  readonly #settings = new sdk.DecryptionSettings(sdk.TrustRequirement.Untrusted);

  private constructor(machine: sdk.OlmMachine) {
    this.#machine = machine;
  }

  static async start(): Promise<Megolm> {
    const machine = await sdk.OlmMachine.initialize(
      new sdk.UserId('@nobody:invalid'),
      new sdk.DeviceId('NONE'),
    );
    machine.roomKeyRequestsEnabled = false;
    return new Megolm(machine);
  }

  async add({ session }: RoomKey): Promise<void> {
    await this.#machine.importExportedRoomKeys(`[${session}]`, () => undefined);
  }

  /** What the sender encrypted, or null if no key here opens it. */
  async decrypt({ type, event_id, room_id, sender, origin_server_ts, content }: RoomEvent): Promise<unknown> {
    try {
      using room = new sdk.RoomId(room_id);
      const event = JSON.stringify({ type, event_id, room_id, sender, origin_server_ts, content });
      using decrypted = await this.#machine.decryptRoomEvent(event, room, this.#settings);
      return JSON.parse(decrypted.event);
    } catch {
      return null;
    }
  }
}
