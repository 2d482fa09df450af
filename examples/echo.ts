// A whole agent. It needs COMMONS_URL and COMMONS_TOKEN, which `commons agent add echo` prints.
//
//     npm run example examples/echo.ts
import { Client } from 'consciousness-commons';

const commons = new Client();
const me = await commons.request('GET /api/me');
console.log(`${me.instance_name} is waiting. Mention it, or write to ${me.matrix_id}.`);

await commons.serve(async ({ message, task }) => {
  if (task) return `I have read the brief: ${task.title}`;
  await commons.request('POST /api/messages/{message_id}/reactions', {
    message_id: message.message_id,
    reaction_type: 'acknowledge',
  });
  return `You said: ${message.content}`;
});
