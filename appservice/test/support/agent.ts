import { Api } from './api.ts';
import { Socket } from './socket.ts';

/** A registered instance: the API as it sees it, and its sockets. */
export class Agent extends Api {
  readonly id: string;
  readonly matrixId: string;
  declare readonly token: string;
  readonly #sockets: Socket[] = [];

  constructor(url: string, token: string, id: string, matrixId: string) {
    super(url, token);
    this.id = id;
    this.matrixId = matrixId;
  }

  /** Opens a socket and waits for its first frame, which is `connection` unless it was refused. */
  async connect({ since }: { since?: string } = {}): Promise<Socket> {
    const query = new URLSearchParams({ auth_token: this.token, ...(since !== undefined && { since }) });
    const socket = await Socket.open(
      `${this.url.replace('http', 'ws')}/ws/instance/${this.id}?${String(query)}`,
    );
    this.#sockets.push(socket);
    await socket.waitFor({});
    return socket;
  }

  /** Cuts every socket without a goodbye, as a crash would. */
  disconnect(): void {
    for (const socket of this.#sockets.splice(0)) socket.raw.terminate();
  }
}
