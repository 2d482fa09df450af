import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import { Header, type HeaderData } from 'tar';
import { onCleanup } from '../../support/index.ts';

type Entry = HeaderData & { text?: string };

export const INDEX = '<title>A stand-in for Element</title>';

/** A tarball laid out as Element's releases are, with any other entries. */
export function release(...more: Entry[]) {
  const entries: Entry[] = [
    { path: 'element-v0/index.html', text: INDEX },
    { path: 'element-v0/bundles/0/bundle.js', text: randomBytes(300_000).toString('hex') },
    ...more,
  ];
  const blocks = entries.flatMap(({ text = '', ...entry }) => {
    const header = Buffer.alloc(512);
    new Header({ type: 'File', mode: 0o644, size: text.length, ...entry }).encode(header);
    return [header, Buffer.concat([Buffer.from(text)], Math.ceil(text.length / 512) * 512)];
  });
  const bytes = gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
  return { bytes, sha256: createHash('sha256').update(bytes).digest('hex') };
}

/** A download site on loopback. */
export async function site(answer: RequestListener) {
  const server = createServer(answer).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const close = () => {
    server.close().closeAllConnections();
  };
  onCleanup(close);
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { host, url: `http://${host}/element.tar.gz`, close };
}
