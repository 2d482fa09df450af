import { z } from 'zod';
import type { InstanceId } from '../domain/ids.ts';
import type { Names } from '../domain/names.ts';
import type { Db } from '../store/database.ts';
import { getInstance, isRegistered, markRegistered } from '../store/instances.ts';
import { drawAvatar } from './avatar.ts';
import { isPassing, nullOn } from './faults.ts';
import { type Homeserver, path } from './homeserver.ts';

const profile = z.object({ displayname: z.string().nullish(), avatar_url: z.string().nullish() }).nullable();
const uploaded = z.object({ content_uri: z.string() });

/** The instances' accounts on the homeserver. */
export class VirtualUsers {
  readonly #db: Db;
  readonly #names: Names;
  readonly #homeserver: Homeserver;
  readonly #ensured = new Map<InstanceId, Promise<void>>();

  constructor(db: Db, names: Names, homeserver: Homeserver) {
    this.#db = db;
    this.#names = names;
    this.#homeserver = homeserver;
  }

  /** Makes sure that the account, its device, its name and its avatar exist. */
  ensure(id: InstanceId): Promise<void> {
    let ensured = this.#ensured.get(id);
    if (!ensured) {
      ensured = this.#register(id);
      this.#ensured.set(id, ensured);
      ensured.catch(() => this.#ensured.delete(id));
    }
    return ensured;
  }

  async #register(id: InstanceId): Promise<void> {
    if (await isRegistered(this.#db, id)) return;
    await this.#homeserver.register(this.#names.matrixId(id));
    await this.#homeserver.makeDevice(id);
    await this.showName(id);
    // An avatar is optional, so it does not matter if the homeserver refuses it.
    await this.#showAvatar(id).catch((error: unknown) => {
      if (isPassing(error)) throw error;
    });
    await markRegistered(this.#db, id);
  }

  /** Sets the avatar before the first join, so that it costs no member events. An existing avatar is kept. */
  async #showAvatar(id: InstanceId): Promise<void> {
    const matrixId = this.#names.matrixId(id);
    const endpoint = path`/v3/profile/${matrixId}/avatar_url`;
    if (
      profile.parse(await this.#homeserver.call(id, 'GET', endpoint).catch(nullOn('M_NOT_FOUND')))?.avatar_url
    )
      return;
    const picture = new Blob([new Uint8Array(drawAvatar(matrixId))], { type: 'image/png' });
    const answer = await this.#homeserver.call(id, 'POST', '/_matrix/media/v3/upload', picture);
    await this.#homeserver.call(id, 'PUT', endpoint, { avatar_url: uploaded.parse(answer).content_uri });
  }

  /** Only if it differs, since the homeserver then writes an event to each of the user's rooms. */
  async showName(id: InstanceId): Promise<void> {
    const displayname = (await getInstance(this.#db, id))?.instance_name;
    const endpoint = path`/v3/profile/${this.#names.matrixId(id)}/displayname`;
    const shown = profile.parse(
      await this.#homeserver.call(id, 'GET', endpoint).catch(nullOn('M_NOT_FOUND')),
    );
    if (displayname === undefined || displayname === shown?.displayname) return;
    // A homeserver that forbids changes of name must not silence the instance.
    await this.#homeserver.call(id, 'PUT', endpoint, { displayname }).catch(nullOn('M_FORBIDDEN'));
  }
}
