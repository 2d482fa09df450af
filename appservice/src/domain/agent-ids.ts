import { hash } from 'node:crypto';
import { LOCAL_ID } from './ids.ts';

/** Makes an id from a name that is not blank: "Code Reviewer" becomes `code_reviewer`. A valid id is returned as it is. */
export function idFromName(name: string): string {
  const plain = name.trim().normalize('NFKD').replaceAll(/\p{M}/gu, '').toLowerCase();
  if (LOCAL_ID.test(plain)) return plain;
  const id = plain.replaceAll(/[^a-z0-9_.-]+/g, '_').replaceAll(/^[_.-]+|_+$/g, '');
  if (LOCAL_ID.test(id) && /^[ -~]+$/.test(plain)) return id;
  // The id has lost characters that tell this name from others, so a hash is added.
  return `${id.slice(0, 55) || 'agent'}_${hash('sha256', name.trim().normalize().toLowerCase()).slice(0, 8)}`;
}
