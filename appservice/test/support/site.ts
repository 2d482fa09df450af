import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { type Address, LOOPBACK } from '../../src/stack/addresses.ts';
import { onCleanup } from './cleanup.ts';
import { type Ports, reservePorts } from './ports.ts';

/** A server's name and ports, known before it starts so that two can allow each other. */
export interface Site {
  name: string;
  ports: Ports;
  /** Where its Synapse serves federation. */
  listener: Address;
}

/** An ACL tells servers apart by host alone, so two sites take the two names of loopback. */
export async function reserveSite(host: 'localhost' | '127.0.0.1'): Promise<Site> {
  const ports = await reservePorts();
  const port = ports.base + 9;
  return { name: `${host}:${port}`, ports, listener: { host: LOOPBACK, port } };
}

export interface Gate {
  /** Ends every connection to the site, and each new one. */
  close(): void;
  open(): void;
}

/** Moves a site's Synapse behind a gate at the port of its name. TLS passes through untouched. */
export async function gateOf(site: Site): Promise<Gate> {
  const front = site.listener;
  const back = (site.listener = { host: LOOPBACK, port: site.ports.base + 7 });
  const sockets = new Set<Socket>();
  let isOpen = true;
  const server = createServer({ noDelay: true }, (near) => {
    if (!isOpen) return void near.resetAndDestroy();
    const far = connect({ ...back, noDelay: true });
    for (const [one, other] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(one);
      one
        .on('error', () => other.destroy())
        .on('close', () => sockets.delete(one))
        .pipe(other);
    }
  });
  await once(server.listen(front.port, front.host), 'listening');
  const close = () => {
    isOpen = false;
    for (const socket of sockets) socket.destroy();
  };
  onCleanup(() => {
    close();
    server.close();
  });
  return { close, open: () => (isOpen = true) };
}
