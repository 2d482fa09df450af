// The tokens that `agent add` keeps in a data folder, one file for each agent.
import { hash } from 'node:crypto';
import { mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { StartError } from '../config/start-error.ts';
import { LOCAL_ID } from '../domain/ids.ts';
import { homeAt, readJson } from './home.ts';
import { writePrivateFile } from './private-file.ts';

/** Makes an id from a name: "Code Reviewer" becomes `code_reviewer`. A valid id is returned as it is. */
export function agentIdOf(name: string): string {
  const plain = name.trim().normalize('NFKD').replaceAll(/\p{M}/gu, '').toLowerCase();
  if (LOCAL_ID.test(plain)) return plain;
  if (plain === '') throw new StartError("the agent's name is blank; give one such as scout");
  const id = plain.replaceAll(/[^a-z0-9_.-]+/g, '_').replaceAll(/^[_.-]+|_+$/g, '');
  if (LOCAL_ID.test(id) && /^[ -~]+$/.test(plain)) return id;
  // The id has lost characters that tell this name from others, so a hash is added.
  return `${id.slice(0, 55) || 'agent'}_${hash('sha256', name.trim().normalize().toLowerCase()).slice(0, 8)}`;
}

const fileOf = (home: string, id: string) => join(homeAt(home).root, 'agents', `${id}.json`);

export const readToken = (home: string, id: string): string | undefined =>
  readJson(fileOf(home, id), z.object({ token: z.string() }))?.token;

export function saveToken(home: string, id: string, token: string): void {
  const file = fileOf(home, id);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writePrivateFile(file, `${JSON.stringify({ token })}\n`);
}

export function deleteToken(home: string, id: string): void {
  rmSync(fileOf(home, id), { force: true });
}
