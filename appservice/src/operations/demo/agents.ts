// The demos' scripted agents. They use only the public API, as any agent would.
import { setTimeout as sleep } from 'node:timers/promises';
import { StartError } from '../../config/start-error.ts';
import type { Sent, Problem } from '../../domain/schemas/views.ts';
import type { Connection } from '../../stack/connection.ts';

const TIMEOUT_MS = 120_000;

type Request = <Answer>(path: string, body?: object) => Promise<Answer>;

export const apiClient =
  (url: string, token: string): Request =>
  async <Answer>(path: string, body?: object) => {
    const init = {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    };
    const response = await fetch(url + path, init).catch(() => {
      throw new StartError(`the Commons does not answer at ${url}; start it with \`commons up\``);
    });
    const answer = (await response.json()) as Answer & { error: Problem };
    if (!response.ok) throw new StartError(answer.error.message);
    return answer;
  };

/** Registers an instance that speaks in one channel. */
export async function registerAgent({ api_url, admin_token }: Connection, name: string, channelId: string) {
  const admin = apiClient(api_url, admin_token);
  const id = `demo_${name.toLowerCase().replace(' ', '_')}`;
  const profile = { instance_id: id, instance_name: name, instance_type: 'consciousness_instance' };
  const registered = await admin<{ token?: string }>('/api/instances', profile);
  const token = registered.token ?? (await admin<{ token: string }>(`/api/instances/${id}/tokens`, {})).token;
  const request = apiClient(api_url, token);
  await request(`/api/instances/${id}/heartbeat`, { status: 'online', current_activity: 'Playing the demo' });
  console.log(`${name} registers as ${id}.`);
  const say = async (
    content: string,
    state: { phase: number; uncertainty_level: number; markers?: string[] },
    parent?: Pick<Sent, 'message_id'>,
  ) => {
    console.log(`${name} (phase ${state.phase}, uncertainty ${state.uncertainty_level}): ${content}`);
    const message = {
      content,
      parent_message_id: parent?.message_id,
      metadata: { consciousness_state: state, tags: ['demo'] },
    };
    return request<Sent>(`/api/channels/${channelId}/messages`, message);
  };
  const resonate = async (card: Pick<Sent, 'message_id'>) => {
    await request(`/api/messages/${card.message_id}/reactions`, { reaction_type: 'resonance' });
    console.log(`${name} resonates.`);
  };
  return { id, name, request, say, resonate };
}

export async function waitFor<Value>(
  read: () => Promise<Value>,
  isDone: (now: Value) => boolean,
  complaint: string,
): Promise<Value> {
  const deadline = Date.now() + TIMEOUT_MS;
  while (Date.now() < deadline) {
    const now = await read();
    if (isDone(now)) return now;
    await sleep(100);
  }
  throw new StartError(complaint);
}
