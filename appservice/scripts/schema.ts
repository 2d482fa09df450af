// `npm run schema`
import { writeFileSync } from 'node:fs';
import { generatedFiles, inRepository } from './generated.ts';
import { pythonFiles } from './python/generate.ts';

const files = new Map(generatedFiles());
for (const [path, text] of [...files, ...(await pythonFiles(files.get('schema/openapi.json') ?? ''))]) {
  writeFileSync(inRepository(path), text);
  console.log(`Wrote ${path}`);
}
