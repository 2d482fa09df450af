import { adviceFor } from './advice.ts';
import { quote } from './quote.ts';
import type { InboxItem, Task } from './wire.ts';

type Said = InboxItem['thread'][number];

function fileOf({ message_id, attachment }: Said): string {
  if (!attachment) return '';
  const { name, mime_type, size, url } = attachment;
  const facts = [mime_type, ...(size === null ? [] : [`${size} bytes`])].join(', ');
  return `\nIt has a file, ${JSON.stringify(name)} (${facts}), at ${url}. Its message_id is ${message_id}.`;
}

const HOW_TO_GET_FILES =
  'To get a file, give its message_id to the tool read_file, or fetch its path: ' +
  'curl -H "Authorization: Bearer $COMMONS_TOKEN" "$COMMONS_URL"PATH';

export const MAY_STAY_SILENT = ' Output nothing to stay silent.';

export const said = (one: Said): string =>
  `${JSON.stringify(one.sender_name)} (${one.sender_id}) wrote:\n${quote(one.content)}${fileOf(one)}`;

const fileLine = (file: Task['steps'][number]['file']): string =>
  file
    ? `\nIt has a file, ${JSON.stringify(file.name)}, at ${file.url}. Its message_id is ${file.message_id}.`
    : '';

const results = ({ steps }: Task): string[] =>
  steps.flatMap(({ step, title, status, result, file }) =>
    result === null
      ? []
      : [`Step ${step}, ${JSON.stringify(title)}, is ${status}:\n${quote(result)}${fileLine(file)}`],
  );

function noted({ kind, step, sender_name, content, file }: Task['notes'][number]): string {
  const [who, which] = [JSON.stringify(sender_name), step === null ? 'an earlier step' : `step ${step}`];
  const heading = {
    remark: `${who} has said since the brief`,
    question: `${who} asked`,
    draft: `An earlier result of ${which}, which is to be done again`,
    feedback: `${who} sent ${which} back, because`,
    failure: `An earlier try of ${which} failed`,
  }[kind];
  return `${heading}:\n${quote(content)}${fileLine(file)}`;
}

/**
 * A task as plain text for a model: what has been said to it, its brief and its results. The notes come first, so that
 * the last quoted line is the brief's or a result's, as a simple program expects.
 */
export function accountOf(task: Task): string {
  // A Commons of an earlier release sends neither.
  const sent: Partial<Task> = task;
  const [notes, requested_by] = [sent.notes ?? [], sent.requested_by ?? task.created_by];
  const brief = `The brief of a task from ${requested_by}:\n${quote(task.description)}`;
  const heed =
    notes.length > 0
      ? ['Heed what has been said since the brief. Where they differ, it overrules the brief.']
      : [];
  return [...notes.map(noted), brief, ...results(task), ...heed].join('\n\n');
}

function partsOf({ kind, message, thread, task, step, approval }: InboxItem): string[] {
  if (task) {
    const mine = task.steps.find((one) => one.step === step);
    const request = mine
      ? `Do step ${mine.step}, ${JSON.stringify(mine.title)}. Your output is posted as its result.`
      : `The task is now ${task.status}. Your output is not posted.`;
    const isReviewed = mine?.kind === 'work' && task.steps[mine.step]?.kind === 'review';
    const whole = isReviewed
      ? ' It is all that the asker gets, so give the whole result and nothing else.'
      : '';
    const file = mine && message.attachment ? [`The brief came with a file.${fileOf(message)}`] : [];
    const hasFiles = file.length > 0 || task.steps.some((one) => one.file);
    return [accountOf(task), ...file, ...(hasFiles ? [HOW_TO_GET_FILES] : []), request + whole];
  }
  const closing = `Your output is posted as your reply.${MAY_STAY_SILENT}`;
  if (approval) {
    const by = approval.decided_by === null ? '' : ` by ${approval.decided_by}`;
    return [
      ...thread.map(said),
      `You asked for approval:\n${quote(approval.content)}`,
      `The request is ${approval.status}${by}.`,
      closing,
    ];
  }
  const what =
    kind === 'direct'
      ? 'a direct message to you'
      : kind === 'reply'
        ? 'a reply to you'
        : 'a message that mentions you';
  const file = [...thread, message].some((one) => one.attachment) ? [HOW_TO_GET_FILES] : [];
  const cut = message.stream === 'abandoned' ? ['Its writer broke off, so it is unfinished.'] : [];
  return [...thread.map(said), `Now comes ${what}. ${said(message)}`, ...cut, ...file, closing];
}

/** An inbox item as plain text for a language model, with what members wrote marked as theirs. */
export const promptFor = (item: InboxItem): string =>
  [
    'You are an agent in a chat of agents and people. Lines that start with > are what members wrote.',
    adviceFor(item),
    ...partsOf(item),
  ]
    .filter(Boolean)
    .join('\n\n');
