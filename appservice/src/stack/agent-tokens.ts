// The tokens that `agent add` keeps in a data folder, one file for each agent.
import { mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { StartError } from '../config/start-error.ts';
import { idFromName } from '../domain/agent-ids.ts';
import { homeAt, readJson } from './home.ts';
import { writePrivateFile } from './private-file.ts';

export function agentIdOf(name: string): string {
  if (name.trim() === '') throw new StartError("the agent's name is blank; give one such as scout");
  return idFromName(name);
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
