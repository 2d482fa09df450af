// Fetching the default embedding model and its runtime, which are too large to be dependencies of the package.
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { installTool } from '../../../../bin/launcher/install.js';
import { environmentFor } from '../../../../bin/launcher/node.js';
import { toolCache } from '../../../../bin/launcher/paths.js';
import { ToolError } from '../../../../bin/launcher/tool-error.js';
import { Download } from '../../stack/download.ts';

export const LOCAL_MODEL = 'all-MiniLM-L6-v2';
const REVISION = `Xenova/${LOCAL_MODEL}/resolve/751bff37182d3f1213fa05d7196b954e230abad9`;
const SHA_256 = {
  'tokenizer.json': 'da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0',
  'tokenizer_config.json': '9261e7d79b44c8195c1cada2b453e55b00aeb81e907a6664974b4d7776172ab3',
  'onnx/model_quantized.onnx': 'afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1',
};
const RUNTIME = { 'onnxruntime-node': '1.31.1', '@huggingface/tokenizers': '0.2.0' };

async function fetchFile(path: string, sha256: string, folder: string, signal?: AbortSignal): Promise<void> {
  const hub = (process.env.HF_ENDPOINT ?? 'https://huggingface.co').replace(/\/+$/, '');
  const url = new URL(`${hub}/${REVISION}/${path}`);
  const file = join(folder, basename(path));
  const download = new Download(url, signal);
  try {
    await download.save(await download.open(), file);
  } finally {
    download.close();
  }
  if (createHash('sha256').update(readFileSync(file)).digest('hex') !== sha256)
    throw new ToolError(`${url.host} sent a ${basename(path)} with the wrong checksum`);
}

/** Returns the folders of the model's files and of its runtime, and fetches what is missing. */
export async function findLocalModel(signal?: AbortSignal): Promise<{ model: string; runtime: string }> {
  const model = join(toolCache(), LOCAL_MODEL);
  await installTool(model, {
    title: 'the model for search by meaning',
    signal,
    steps: async () => {
      mkdirSync(model);
      for (const [path, sha256] of Object.entries(SHA_256)) await fetchFile(path, sha256, model, signal);
    },
  });

  const runtime = join(toolCache(), `onnxruntime-${RUNTIME['onnxruntime-node']}`);
  await installTool(runtime, {
    title: 'ONNX Runtime from npm',
    signal,
    steps: async (run) => {
      mkdirSync(runtime);
      writeFileSync(join(runtime, 'package.json'), JSON.stringify({ private: true, dependencies: RUNTIME }));
      // Its install script only downloads libraries for graphics cards.
      await run('npm', ['install', '--prefix', runtime, '--ignore-scripts', '--no-audit', '--no-fund'], {
        cwd: runtime,
        env: environmentFor(process.execPath),
      });
      const builds = join(runtime, 'node_modules/onnxruntime-node/bin/napi-v6');
      for (const system of readdirSync(builds))
        if (system !== process.platform) rmSync(join(builds, system), { recursive: true });
    },
  });
  return { model, runtime };
}
