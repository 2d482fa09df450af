import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { LOOPBACK } from '../../src/stack/addresses.ts';

/** Passes connections on to a loopback server byte for byte, so that a WebSocket's can be broken. */
export class WireTap {
  /** While it is set, new connections are cut. */
  isDown = false;
  /** While it is set, a connection that sends such bytes is cut in place of their answer. */
  dropsAnswerTo: RegExp | null = null;
  /** How many answers it has dropped. */
  dropped = 0;
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ noDelay: true });

  static async start(url: string): Promise<WireTap> {
    const tap = new WireTap();
    tap.#server.on('connection', (near) => {
      if (tap.isDown) near.destroy();
      else tap.#join(near, connect({ host: LOOPBACK, port: Number(new URL(url).port), noDelay: true }));
    });
    await once(tap.#server.listen(0, LOOPBACK), 'listening');
    return tap;
  }

  get url(): string {
    return `http://${LOOPBACK}:${(this.#server.address() as AddressInfo).port}`;
  }

  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** The open connections stay open and carry nothing more, as when a network goes away. */
  silence(): void {
    for (const socket of this.#sockets) socket.unpipe().resume();
  }

  stop(): void {
    this.#server.close();
    this.cut();
  }

  #join(near: Socket, far: Socket): void {
    near.on('data', (bytes: Buffer) => {
      if (!this.dropsAnswerTo?.test(bytes.toString('latin1'))) return;
      far.unpipe(near).resume();
      far.once('data', () => {
        this.dropped++;
        near.destroy();
      });
    });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      this.#sockets.add(from);
      from.on('error', () => undefined).pipe(to);
      from.on('close', () => {
        this.#sockets.delete(from);
        to.destroy();
      });
    }
  }
}
