// Telling a brief from a question, when a person writes to Comprehension or Orchestration.
import { CommonsError, type Reply, type Task } from '../../../client/index.ts';
import type { Turn } from '../role.ts';
import { choiceIn } from './reading.ts';

const WORK =
  'write|draft|compose|create|make|build|design|plan|prepare|produce|generate|research|investigate|find|analy[sz]e|' +
  'compare|review|check|summari[sz]e|translate|implement|fix|organi[sz]e|put together|work out|come up with|list|outline';
const ASKS_FOR_WORK = new RegExp(
  `^(?:(?:hi|hello|hey)[,.!]? )?(?:please,? |(?:can|could|would|will) you (?:please )?|i(?: need| want|'d like| would like) (?:you|the team) to )?(?:${WORK})\\b|^i(?: need|'d like| would like) an? `,
  'i',
);
const NAMES_A_TASK = /^(?:(?:new|start an?) )?(?:task|brief)\s*:\s*(?=\S)/i;
const IS_QUESTION = /[?？؟]$|^(?:what|who|when|where|which|why|how)\b/i;
/** A task has a room of its own, where "this channel" would mean something else. */
const ASKS_FOR_SUMMARY =
  /\b(?:summari[sz]e|summary of|recap) (?:(?:this|the|our) (?:channel|room|thread|chat|conversation|discussion)|what I(?:['’]ve| have)? missed)\W*$/i;
const AMENDS =
  /^(?:also|and|but|actually|instead|no|oh|don't|do not|(?:please )?(?:make|keep) (?:it|them|sure))\b/i;
const HALTS = /^(?:please )?(?:stop|cancel)\b/i;

const CHOICES = ['CHAT', 'TASK', 'ADD'] as const;
type Choice = (typeof CHOICES)[number];

const TRIAGE = `Sort a message that a person has sent to a team of agents. Reply with one word.
Reply TASK if it asks for a piece of work that is worth planning, doing and checking.
Reply CHAT if it is a question, small talk, or about the conversation so far.`;
const OR_ADD = 'Reply ADD if it answers, corrects or adds to the task that is under way.';

/** A client writes a mention as the name and a colon, and a person types it with an @. */
function withoutAddress({ me, item }: Turn): string {
  const text = item.message.content.trim();
  const [firstWord = ''] = me.instance_name.split(' ');
  for (const name of [me.matrix_id, me.instance_name, me.instance_id, firstWord]) {
    const start = [`@${name}`, name].find((form) => text.toLowerCase().startsWith(form.toLowerCase()));
    const rest = start && /^(?:[:,]\s*|\s+)([^]+)/.exec(text.slice(start.length))?.[1];
    if (rest && (item.kind !== 'direct' || /^@|[:,]/.test(text.slice(0, start.length + 1)))) return rest;
  }
  return text;
}

async function choose(turn: Turn, text: string, current: Task | undefined): Promise<Choice> {
  if (NAMES_A_TASK.test(text)) return 'TASK';
  if (ASKS_FOR_SUMMARY.test(text)) return 'CHAT';
  if (current && HALTS.test(text)) return 'ADD';
  if (!current && text.length < 12) return 'CHAT';
  const chosen = choiceIn(
    await turn.ask({
      instructions: current ? `${TRIAGE}\n${OR_ADD}` : TRIAGE,
      prompt: [
        ...(current ? [`The task under way: ${JSON.stringify(current.description.slice(0, 1000))}`] : []),
        `The message: ${JSON.stringify(text.slice(0, 2000))}`,
      ].join('\n'),
    }),
    CHOICES,
  );
  if (chosen !== null) return chosen;
  // The model gave no usable word, so the message's own wording decides.
  if (current && (AMENDS.test(text) || (current.status === 'running' && !ASKS_FOR_WORK.test(text))))
    return 'ADD';
  return ASKS_FOR_WORK.test(text) ? 'TASK' : 'CHAT';
}

function started({ steps }: Task): string {
  const why = steps.find((step) => step.held_up !== null)?.held_up;
  return [
    'I have made that a task for the team, and its result will come here.',
    'You have an invitation to its room, where you can follow each stage and step in.',
    why ? `It waits for now, because ${why}.` : '`!commons task` shows how far it is.',
  ].join(' ');
}

export async function intake(turn: Turn): Promise<Reply> {
  const {
    client,
    item,
    work: { signal },
  } = turn;
  const { message_id, channel_id, sender_id, sender_type } = item.message;
  const text = withoutAddress(turn);
  const isPlainQuestion = IS_QUESTION.test(text) && !ASKS_FOR_WORK.test(text) && !NAMES_A_TASK.test(text);
  // An agent that wants a task has a tool for it. Otherwise two agents could start tasks for each other without end.
  if (item.kind === 'decision' || sender_type !== 'human' || isPlainQuestion) return turn.answer();
  const { metadata } = await client.request('GET /api/channels/{channel_id}', { channel_id }, { signal });
  if (metadata.task_id !== undefined) return turn.answer();

  const { tasks } = await client.request(
    'GET /api/tasks',
    { origin_channel_id: channel_id, page_size: 20 },
    { signal },
  );
  // An earlier turn may have got this far before it was cut off.
  const made = tasks.find(({ origin }) => origin?.message_id === message_id);
  if (made) return made.status === 'running' ? started(made) : null;
  if (tasks.some(({ notes }) => notes.some((note) => note.message_id === message_id))) return null;

  const current = tasks.find(
    ({ status, requested_by }) => requested_by === sender_id && (status === 'running' || status === 'failed'),
  );
  const choice = await choose(turn, text, current);
  if (choice === 'TASK') {
    const request = {
      description: text.replace(NAMES_A_TASK, ''),
      core: true,
      origin_message_id: message_id,
    };
    const { task_id } = await client.request('POST /api/tasks', request, {
      signal,
      idempotencyKey: `task:${message_id}`,
    });
    return started(await client.request('GET /api/tasks/{task_id}', { task_id }, { signal }));
  }
  if (choice === 'CHAT' || !current) return turn.answer();
  try {
    // The Commons tells the person what becomes of it.
    await client.request(
      'POST /api/tasks/{task_id}/notes',
      { task_id: current.task_id, message_id },
      { signal },
    );
    return null;
  } catch (error) {
    // The task has ended meanwhile, or the message is older than the task.
    if (error instanceof CommonsError && ['conflict', 'forbidden'].includes(error.code)) return turn.answer();
    throw error;
  }
}
