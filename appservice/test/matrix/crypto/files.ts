// Encrypted files as clients and agents handle them, and everything in which a text might be found.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Attachment, EncryptedAttachment } from '@matrix-org/matrix-sdk-crypto-wasm';
import type { Sent } from '../../../src/domain/schemas/views.ts';
import { homeAt } from '../../../src/stack/home.ts';
import { dumpOf } from '../../support/alone.ts';
import type { Place } from '../../support/channel-steps.ts';
import { type Api, type Commons, type Fields, ok, type Person } from '../../support/index.ts';

const bytesAt = async (url: string, token: string | undefined): Promise<Buffer> => {
  const response = await fetch(url, { headers: { authorization: `Bearer ${String(token)}` } });
  if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
  return Buffer.from(await response.arrayBuffer());
};

/** Encrypts and uploads a file with the Rust SDK's code. It gives what goes under `file`. */
export async function uploadEncrypted({ http }: Person, bytes: Buffer): Promise<Fields> {
  const encrypted = Attachment.encrypt(bytes);
  const keys = JSON.parse(String(encrypted.mediaEncryptionInfo)) as Fields;
  const { content_uri: url } = await ok(
    http.post('/_matrix/media/v3/upload', Buffer.from(encrypted.encryptedData), {
      'content-type': 'application/octet-stream',
    }),
  );
  return { ...keys, url };
}

export async function downloadEncrypted({ http }: Person, file: unknown): Promise<Buffer> {
  const path = `/_matrix/client/v1/media/download/${(file as { url: string }).url.slice('mxc://'.length)}`;
  const encrypted = new EncryptedAttachment(await bytesAt(http.url + path, http.token), JSON.stringify(file));
  return Buffer.from(Attachment.decrypt(encrypted));
}

/** Gives the message's id. */
export async function sendFile(
  agent: Api,
  place: Pick<Place, 'path'>,
  query: string,
  bytes: Buffer,
  type = 'text/plain',
) {
  return (await ok(agent.post<Sent>(`${place.path}/files?${query}`, bytes, { 'content-type': type })))
    .message_id;
}

export const fileOf = ({ url, token }: Api, id: string) => bytesAt(`${url}/api/messages/${id}/file`, token);

const filesIn = (folder: string): string =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'))
    .join('\n');

/** All that is kept outside the clients, and all that the Commons has sent to its homeserver, by where it is. */
export async function everythingKept(commons: Commons): Promise<Record<string, string>> {
  const { database, homeserver } = commons.config;
  const home = homeAt(commons.folder);
  return {
    "the Commons' database": await dumpOf(database.url),
    "Synapse's database": await dumpOf(String(homeserver.database_url)),
    'the media store': filesIn(join(home.synapse, 'media')),
    'the logs': filesIn(home.logs),
    'the requests to Synapse': commons.toSynapse.requests.map(({ path, body }) => path + body).join('\n'),
  };
}
