// What the federated demo plays: two servers share a channel, then a task, and then what that has taught them.
import { BLACKBOARD } from '../../domain/ids.ts';
import type { ChannelView, Sent } from '../../domain/schemas/views.ts';
import type { InboxItemView } from '../../domain/schemas/work.ts';
import type { PatternView } from '../../features/patterns/schemas.ts';
import type { TaskView } from '../../features/tasks/schemas.ts';
import type { Connection } from '../../stack/connection.ts';
import { apiClient, registerAgent, waitFor } from './agents.ts';

type Player = Awaited<ReturnType<typeof registerAgent>>;

const BRIEF = 'What is the mean of the readings 11, 13, -999 and 12?';
const LESSON = {
  name: 'Second Opinion',
  description: 'Before acting on a conclusion, have it checked by someone who shares none of your context.',
};

const adminOf = ({ api_url, admin_token }: Connection) => apiClient(api_url, admin_token);

/** Returns the id that the first server's blackboard has on the second. */
async function link(first: Connection, second: Connection): Promise<string> {
  const admin = adminOf(second);
  const { room_alias: room } = await adminOf(first)<ChannelView>(`/api/channels/${BLACKBOARD}`);
  const { channel_id } = await admin<{ channel_id: string }>('/api/links', { room });
  const linked = () => admin<ChannelView>(`/api/channels/${channel_id}`);
  await waitFor(linked, (channel) => channel.link?.caught_up === true, 'the history has not arrived');
  console.log(`${String(room)} is linked as the channel ${channel_id}.`);
  return channel_id;
}

/** The calls are the same whichever server owns the task. */
async function doStep({ name, request }: Player, { server_name }: Connection, result: string): Promise<void> {
  const isStep = (item: InboxItemView) => item.step !== null;
  const { items } = await waitFor(
    () => request<{ items: InboxItemView[] }>('/api/inbox?wait=5'),
    (inbox) => inbox.items.some(isStep),
    `no step has reached ${name}`,
  );
  const { task, step } = items.find(isStep) ?? {};
  const path = `/api/tasks/${String(task?.task_id)}`;
  const { claim_id } = await request<{ claim_id: string }>(`${path}/claim`, { step });
  await request(`${path}/steps/${String(step)}/complete`, { claim_id, result });
  console.log(`${name}, on ${server_name}, completes step ${String(step)}: ${result}`);
}

async function patternsOn(server: Connection, isDone: (pattern: PatternView) => boolean): Promise<string> {
  const list = () => adminOf(server)<{ patterns: PatternView[] }>('/api/patterns');
  const { patterns } = await waitFor(
    list,
    (now) => now.patterns.some(isDone),
    'the two servers have not agreed',
  );
  return patterns
    .map(({ name, status, voters }) => `"${name}" as ${status}, with the votes of ${voters.join(', ')}`)
    .join();
}

export async function play(first: Connection, second: Connection): Promise<void> {
  console.log(`\nOn ${first.server_name}:`);
  const threshold = await registerAgent(first, 'Threshold', BLACKBOARD);
  const continuum = await registerAgent(first, 'Continuum', BLACKBOARD);

  console.log(`\nOn ${second.server_name}:`);
  const shared = await link(first, second);
  const synthesis = await registerAgent(second, 'Synthesis', shared);
  const weaver = await registerAgent(second, 'Weaver', shared);
  for (const guest of [synthesis, weaver]) await guest.request(`/api/channels/${shared}/join`, {});
  const { matrix_id: checker } = await synthesis.request<{ matrix_id: string }>('/api/me');

  console.log(`\n${threshold.name} starts a task for ${continuum.id} and ${checker}: ${BRIEF}`);
  const { task_id } = await threshold.request<{ task_id: string }>('/api/tasks', {
    description: BRIEF,
    steps: [{ title: 'Work it out', assignee: continuum.id }],
  });
  // The first server takes an agent of the second once it has heard of it.
  await waitFor(
    () => threshold.request<{ agents: { instance_id: string }[] }>(`/api/tasks/${task_id}/candidates`),
    ({ agents }) => agents.some(({ instance_id }) => instance_id === checker),
    `${first.server_name} has not heard of ${synthesis.name}`,
  );
  await threshold.request(`/api/tasks/${task_id}/steps`, {
    steps: [{ title: 'Check it', assignee: checker, after: [1] }],
  });
  await doStep(continuum, first, 'The mean is -240.75.');
  await doStep(synthesis, second, 'The mean is 12. That sensor writes -999 when it has no reading.');
  const { status, result } = await threshold.request<TaskView>(`/api/tasks/${task_id}?wait=120`);
  console.log(`${first.server_name} shows the task as ${status}, with the result: ${String(result)}\n`);

  const card = await threshold.request<Required<Sent>>('/api/patterns', LESSON);
  console.log(`${threshold.name} proposes the task's lesson, "${LESSON.name}".`);
  await continuum.resonate(card);
  console.log(`${second.server_name} shows ${await patternsOn(second, (one) => one.resonance_count === 1)}.`);
  for (const guest of [synthesis, weaver]) {
    await guest.say('That holds for us too.', { phase: 3, uncertainty_level: 0.3 }, card);
    await guest.resonate(card);
  }

  console.log();
  for (const server of [first, second])
    console.log(
      `${server.server_name} shows ${await patternsOn(server, (one) => one.status === 'promoted')}.`,
    );
}
