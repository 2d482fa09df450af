// A task's result, and results that are too long for a message.
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { Call } from '../../actions/call.ts';
import { openFile, sendFile } from '../../actions/files.ts';
import type { ChannelId, MessageId } from '../../domain/ids.ts';
import { clip } from '../../domain/storable.ts';
import type { StepKind, StepView } from './schemas.ts';

/** The step whose result is the task's. A review only judges that. */
export const resultStep = <One extends { kind: StepKind }>(steps: One[]): One | undefined =>
  steps.findLast(({ kind }) => kind !== 'review') ?? steps.at(-1);

const PREVIEW = { start: 1500, end: 500 };

/** The start and the end of a long text. A log often has what matters at its end. */
export function previewOf(text: string): string {
  if (text.length <= PREVIEW.start + PREVIEW.end) return text;
  const shown = `${clip(text, PREVIEW.start)}\n\n…${text.slice(-PREVIEW.end).replace(/^[\uDC00-\uDFFF]/, '')}`;
  // A fence keeps the cut from leaving Markdown open. It must be longer than any run of backticks inside it.
  const fence = '`'.repeat(Math.max(2, ...(shown.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `The result is long, so the whole of it is in a file. It begins and ends like this:\n\n${fence}\n${shown}\n${fence}`;
}

/** Posts a whole result as a file. A repeated request posts it once. */
export async function postAsFile(
  call: Call,
  channelId: ChannelId,
  step: string,
  text: string,
): Promise<MessageId> {
  const bytes = Buffer.from(text);
  const retry = call.retry && { ...call.retry, key: `${call.retry.key} file` };
  const upload = { mimeType: 'text/markdown', size: bytes.length, bytes: Readable.from([bytes]) };
  const sent = await sendFile(
    { ...call, action: 'sendFile', retry },
    channelId,
    { name: `step-${step}.md` },
    upload,
  );
  return sent.message_id;
}

export async function wholeResult(call: Call, { result, file }: StepView): Promise<string | null> {
  if (!file?.mime_type.startsWith('text/')) return result;
  return (await buffer((await openFile(call, file.message_id)).bytes)).toString();
}
