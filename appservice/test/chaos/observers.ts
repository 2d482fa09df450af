// Reads the places where a write must show: Matrix, the mirror, and feeds that resume.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import type { MessageView } from '../../src/domain/schemas/views.ts';
import type { PatternView } from '../../src/features/patterns/schemas.ts';
import { type Agent, Api, ok, type Person } from '../support/index.ts';
import type { Place, Write } from './checker.ts';
import { type Deployment, PATIENCE } from './deployment.ts';
import type { Random } from './random.ts';

export const EDITED = 'edited';

const labelIn = (text: unknown): string => /r\d+-\w+-\d+/.exec(String(text))?.[0] ?? '';
const matrixId = (id: string): string => (id.startsWith('@') ? id : `@commons_${id}:localhost`);
const BOT = '@commons:localhost';

interface Relation {
  rel_type?: string;
  event_id?: string;
}

/** A digest lists a message again after an edit, perhaps twice. If the edit came first, it lists only that. */
function listedIn(digest: string, channel: string, earlier: Write[]): Write[] {
  return [...digest.matchAll(/^(\w+)( \(edited\))?: (.*)$/gm)].flatMap(([, name = '', edited, text]) => {
    const about = { channel, sender: matrixId(name), label: labelIn(text) };
    const isNew = (kind: string) => !earlier.some((one) => one.kind === kind && one.label === about.label);
    const kinds = edited ? (['message', 'edit'] as const).filter(isNew) : (['message'] as const);
    return kinds.map((kind) => ({ ...about, kind }));
  });
}

/** As a person's client shows it. What that cannot decrypt counts as lost. */
export async function readMatrix({ channels }: Deployment, person: Person): Promise<Place> {
  const writes: Write[] = [];
  // Keys come by sync, in order. So a client that has decrypted this has all the keys that were sent before it.
  for (const { room } of channels.filter(({ encrypted }) => encrypted))
    await person.waitFor({ event_id: await person.send(room, 'org.example.marker', {}) }, PATIENCE);
  for (const { id: channel, room } of channels) {
    const events = await person.history(room);
    const labels = new Map(events.map(({ event_id, content }) => [event_id, labelIn(content.body)]));
    const states = new Set<string>();
    for (const { type, sender, content } of events) {
      const { rel_type, event_id = '' } = (content['m.relates_to'] ?? {}) as Relation;
      const about = { channel, sender, label: labels.get(event_id) ?? '' };
      if (type === 'org.consciousness_commons.pattern') {
        // State has no transaction id, so an exact repeat is allowed. A second promotion has another id or time.
        const state = JSON.stringify(content);
        const label = labels.get(String(content.card)) ?? '';
        if (!states.has(state)) writes.push({ kind: 'promotion', channel, sender: '', label });
        states.add(state);
      } else if ('org.consciousness_commons.digest' in content) {
        writes.push(...listedIn(String(content.body), channel, writes));
      } else if (sender === BOT) {
        if (rel_type === 'm.thread' && JSON.stringify(content).includes('pattern_promoted'))
          writes.push(announcement(channel, about.label));
      } else if (type === 'm.reaction') writes.push({ ...about, kind: 'reaction' });
      else if (rel_type === 'm.replace') {
        if (String(content.body).endsWith(EDITED)) writes.push({ ...about, kind: 'edit' });
      } else if (type === 'm.room.message')
        writes.push({ ...about, kind: 'message', label: labelIn(content.body) });
    }
  }
  return { name: 'Matrix', writes };
}

/** The bot's announcement of a promotion in its thread. */
export const announcement = (channel: string, label: string): Write => ({
  kind: 'announcement',
  channel,
  sender: '',
  label,
});

function postOf({
  channel_id: channel,
  sender_id,
  content,
  metadata,
  parent_message_id,
}: MessageView): Write[] {
  const label = labelIn(content);
  if (sender_id !== 'system') return [{ kind: 'message', channel, sender: matrixId(sender_id), label }];
  return metadata.event_type === 'pattern_promoted' && parent_message_id
    ? [announcement(channel, label)]
    : [];
}

const promotionOf = ({ channel_id, name }: PatternView): Write => ({
  kind: 'promotion',
  channel: channel_id,
  sender: '',
  label: labelIn(name),
});

async function readAll<Item>(api: Api, path: string, key: string): Promise<Item[]> {
  const items: Item[] = [];
  for (let cursor: string | null = ''; cursor !== null;) {
    const page: Record<string, Item[]> & { pagination: { next_cursor: string | null } } = await ok(
      api.get<typeof page>(`${path}page_size=200${cursor && `&cursor=${cursor}`}`),
    );
    items.push(...(page[key] ?? []));
    cursor = page.pagination.next_cursor;
  }
  return items.reverse();
}

export async function readMirror({ channels }: Deployment, agent: Agent): Promise<Place> {
  const writes = (await readAll<PatternView>(agent, '/api/patterns?status=promoted&', 'patterns')).map(
    promotionOf,
  );
  for (const { id: channel } of channels) {
    for (const message of await readAll<MessageView>(
      agent,
      `/api/channels/${channel}/messages?`,
      'messages',
    )) {
      if (!['delivered', 'digested'].includes(message.delivery)) continue;
      const about = { channel, sender: matrixId(message.sender_id), label: labelIn(message.content) };
      writes.push(...postOf(message));
      for (const id of message.reactions.flatMap(({ reacted_by }) => reacted_by))
        writes.push({ ...about, kind: 'reaction', sender: matrixId(id) });
      if (message.edited_at === null) continue;
      const { revisions } = await ok(
        agent.get<{ revisions: unknown[] }>(`/api/messages/${message.message_id}/revisions`),
      );
      writes.push(...revisions.slice(1).map(() => ({ ...about, kind: 'edit' as const })));
    }
  }
  return { name: 'the mirror', writes };
}

/** Follows the feed through whichever replica answers. It drops no repeat, so that a repeat would show. */
export class Follower {
  readonly place: Place;
  readonly #labels = new Map<string, string>();
  readonly #agent: Agent;
  #cursor: string;

  constructor(name: string, agent: Agent, cursor: string) {
    this.place = { name, writes: [] };
    this.#agent = agent;
    this.#cursor = cursor;
  }

  async bySocket({ taps }: Deployment, random: Random, resumes: boolean, signal: AbortSignal): Promise<void> {
    const { id, token } = this.#agent;
    while (!signal.aborted) {
      const since = resumes ? `&since=${this.#cursor}` : '';
      const socket = new WebSocket(`${random.pick(taps).url}/ws/instance/${id}?auth_token=${token}${since}`);
      socket.on('message', (data: Buffer) => {
        this.#take(JSON.parse(data.toString()) as ServerFrame);
      });
      await once(socket, 'close', { signal }).catch(() => undefined);
      socket
        .removeAllListeners('message')
        .on('error', () => undefined)
        .terminate();
      await sleep(100 + random.below(400));
    }
  }

  async byPolling({ taps }: Deployment, random: Random, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const answer = await new Api(random.pick(taps).url, this.#agent.token)
        .get<{ events: ServerFrame[]; cursor: string }>(`/api/events?wait=1&since=${this.#cursor}`)
        .catch(() => null);
      if (answer?.status === 200) {
        for (const frame of answer.body.events) this.#take(frame);
        this.#cursor = answer.body.cursor;
      }
      await sleep(100);
    }
  }

  #take(frame: ServerFrame): void {
    const { writes } = this.place;
    if (frame.type !== 'connection' && 'cursor' in frame) this.#cursor = frame.cursor;
    if (frame.type === 'message') {
      this.#labels.set(frame.message.message_id, labelIn(frame.message.content));
      writes.push(...postOf(frame.message));
    } else if (frame.type === 'message_edited') {
      writes.push(...postOf(frame.message).map((write) => ({ ...write, kind: 'edit' as const })));
    } else if (frame.type === 'reaction') {
      const label = this.#labels.get(frame.message_id) ?? '';
      writes.push({
        kind: 'reaction',
        channel: frame.channel_id,
        sender: matrixId(frame.instance_id),
        label,
      });
    } else if (frame.type === 'pattern' && frame.event === 'promoted') {
      writes.push(promotionOf(frame.pattern));
    }
  }
}
