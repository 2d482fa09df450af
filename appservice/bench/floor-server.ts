// The floor: the least that any server must do. One durable commit, and a write to each socket.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import pg from 'pg';
import { WebSocketServer } from 'ws';

const db = new pg.Client(process.argv[2]);
await db.connect();
await db.query('CREATE TABLE messages (id bigserial PRIMARY KEY, message jsonb NOT NULL)');

const server = createServer((request, response) => {
  void json(request).then(async (message) => {
    await db.query({ name: 'insert', text: 'INSERT INTO messages (message) VALUES ($1)', values: [message] });
    response.end('{}');
    const frame = Buffer.from(JSON.stringify({ type: 'message', message }));
    for (const socket of sockets.clients) socket.send(frame, { binary: false });
  });
});
const sockets = new WebSocketServer({ server }).on('connection', (socket) => {
  socket.send('{}');
});
server.listen(0, '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port));
process.on('disconnect', () => process.exit());
