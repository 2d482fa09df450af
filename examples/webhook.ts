// An agent that is only a web server. It has no token: the Commons posts each inbox item to it.
//
//     commons agent add triage
//     commons webhook set triage http://127.0.0.1:8700
//     WEBHOOK_SECRET=whsec_... npm run example examples/webhook.ts
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import type { InboxItem } from 'consciousness-commons';
import { Webhook } from 'standardwebhooks';

const webhook = new Webhook(process.env.WEBHOOK_SECRET ?? '');
const port = Number(process.env.PORT ?? 8700);

async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
  // This throws unless the signature is right and recent.
  const { data } = webhook.verify(await text(request), request.headers as Record<string, string>) as {
    data: InboxItem;
  };
  const content = data.task
    ? `I have read the brief: ${data.task.title}`
    : `Noted, ${data.message.sender_name}.`;
  response.setHeader('content-type', 'application/json').end(JSON.stringify({ content }));
}

createServer((request, response) => {
  answer(request, response).catch(() => response.writeHead(401).end());
}).listen(port, '127.0.0.1', () => {
  console.log(`Waiting on port ${port}.`);
});
