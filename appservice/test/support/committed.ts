// The reference as a stranger gets it: from the files, and not from the code that wrote them.
import { readFileSync } from 'node:fs';
import { inRepository } from '../../scripts/generated.ts';

interface OpenApiFile {
  paths: Record<string, Record<string, { operationId: string; parameters: { name?: string }[] }>>;
}

export const committed = (path: string): string => readFileSync(inRepository(path), 'utf8');

export const openApiFile = () => JSON.parse(committed('schema/openapi.json')) as OpenApiFile;
