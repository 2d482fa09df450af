// Rotates the key with which a data folder's direct messages are encrypted.
import type { Client } from '../../client/index.ts';
import { StartError } from '../config/start-error.ts';
import { homeAt } from '../stack/home.ts';
import { type Installation, readInstallation, saveInstallation } from '../stack/installation.ts';
import { newSecret } from '../stack/private-file.ts';
import { keyIdOf } from '../store/keyring.ts';

type Keys = Installation['encryption'];

function updateKeys(folder: string, change: (keys: Keys) => Keys): void {
  const home = homeAt(folder);
  const installation = readInstallation(home);
  if (!installation)
    throw new StartError(
      `${home.root} holds no Commons; for \`commons serve\`, edit the config's encryption section`,
    );
  saveInstallation(home, { ...installation, encryption: change(installation.encryption) });
}

/** Returns the new key's id. The old keys are kept for decrypting. */
export function addKey(folder: string): string {
  const next = newSecret();
  updateKeys(folder, ({ key, other_keys }) => ({
    key: next,
    other_keys: [...(key === null ? [] : [key]), ...other_keys],
  }));
  return keyIdOf(next);
}

/** Returns the id of the key that remains. It refuses while any record still needs an old key. */
export async function removeOldKeys(client: Client, folder: string): Promise<string> {
  const { key_id: current, keys } = await client.request('GET /api/encryption');
  updateKeys(folder, ({ key }) => {
    if (key === null || keyIdOf(key) !== current)
      throw new StartError('the Commons is still running with an old key; start it again first');
    const left = keys.reduce((sum, { key_id, records }) => sum + (key_id === current ? 0 : records), 0);
    if (left > 0)
      throw new StartError(`${left} records have yet to be encrypted with the new key; try again shortly`);
    return { key, other_keys: [] };
  });
  return String(current);
}
