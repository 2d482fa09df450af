// What a person does with a task in a Matrix client.
import type { Task } from '../../../client/index.ts';
import { ASIDE } from '../../support/agent-steps.ts';
import { type Commons, type Fields, ok, type Person, until } from '../../support/index.ts';
import type { Api } from '../../support/api.ts';

export const inThread = (event_id: string): Fields => ({
  'm.relates_to': { rel_type: 'm.thread', event_id },
});

/** Says something, and gives the first aside that answers it. */
export async function command(person: Person, room: string, text: string, more: Fields = {}) {
  const event_id = await person.say(room, text, more);
  const aside = await person.waitFor({
    content: { [ASIDE]: true, 'm.relates_to': { 'm.in_reply_to': { event_id } } },
  });
  return { event_id, answer: String(aside.content.body) };
}

/** The text of the first message in a room that matches. */
export const heard = async (person: Person, room_id: string, body: RegExp): Promise<string> =>
  String((await person.waitFor({ room_id, type: 'm.room.message', content: { body } })).content.body);

/** The task with this brief, once it is in the state that the test waits for. */
export const taskAbout = (
  reader: Api,
  brief: string,
  isReady: (task: Task) => boolean = () => true,
): Promise<Task> =>
  until(`the task "${brief}"`, async () => {
    const { tasks } = await ok(reader.get<{ tasks: Task[] }>('/api/tasks'));
    return tasks.find((task) => task.description.includes(brief) && isReady(task));
  });

/** Opens a direct chat as Element does, and waits until the agent is in it. */
export async function directChat(commons: Commons, person: Person, agentId: string): Promise<string> {
  const { matrix_id } = await ok(commons.admin.get<{ matrix_id: string }>(`/api/instances/${agentId}`));
  await commons.relayed();
  const { room_id } = await person.client.createRoom({ is_direct: true, invite: [matrix_id] });
  await person.waitFor({ room_id, state_key: matrix_id, content: { membership: 'join' } });
  return room_id;
}
