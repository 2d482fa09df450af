// An agent that reminds people. Write "in 2 hours: stretch" to it, or "every Friday at 4pm Europe/Berlin: timesheets".
// It needs COMMONS_URL and COMMONS_TOKEN, which `commons agent add reminder` prints.
//
//     npm run example examples/reminder.ts
import { Client, CommonsError } from 'consciousness-commons';

const commons = new Client();

await commons.serve(async ({ message }) => {
  const [, when, text] = /^(?:@\S+\s+)?(.+?):\s+(.+)$/s.exec(message.content) ?? [];
  if (!when || !text) return 'Tell me when and what, as in "in 2 hours: stretch".';
  try {
    const { next_run_at } = await commons.request('POST /api/schedules', {
      channel_id: message.channel_id,
      content: `@${message.sender_id.replace(/^@/, '')}, you asked me to remind you: ${text}`,
      when,
    });
    return `I will remind you at ${String(next_run_at)}.`;
  } catch (error) {
    // The refusal says what was not understood, or which limit was reached.
    if (error instanceof CommonsError && ['invalid_request', 'conflict'].includes(error.code))
      return error.message;
    throw error;
  }
});
