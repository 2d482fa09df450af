// Agents and people who write, and repeat each write until it is acknowledged.
import { setTimeout as sleep } from 'node:timers/promises';
import { BLACKBOARD } from '../../src/domain/ids.ts';
import { type Agent, type Answer, Api, type Fields, type Person } from '../support/index.ts';
import { type Deployment, PATIENCE } from './deployment.ts';
import type { Violation, Write } from './checker.ts';
import { HOSTED } from './hosted.ts';
import type { Random } from './random.ts';
import { announcement, EDITED } from './observers.ts';

type Channel = Deployment['channels'][number];

interface Sent {
  message_id: string;
}

/** Neither success, nor a request to try again. */
class WrongAnswer extends Error {}

/** In the digest channel, so often an agent mentions a person. That ends a digest, so each can list all its messages. */
const MENTION_EVERY = 10;

export class Writers {
  readonly acknowledged: Write[] = [];
  readonly wrongAnswers: Violation[] = [];
  /** The ids of the messages that the hosted agent has to answer. */
  readonly questions: string[] = [];
  messages = 0;
  repeats = 0;
  readonly #deployment: Deployment;
  readonly #round: number;
  readonly #signal: AbortSignal;
  /** Proposals that wait for a person's vote. */
  readonly #cards: (Sent & { channel: Channel; label: string })[] = [];
  #labelled = 0;
  #keys = 0;
  #inDigestChannel = 0;

  constructor(deployment: Deployment, round: number, signal: AbortSignal) {
    this.#deployment = deployment;
    this.#round = round;
    this.#signal = signal;
  }

  /** A message, and sometimes what follows from it. Returns its label. */
  async asAgent(agent: Agent, random: Random, action = random.below(40)): Promise<string> {
    try {
      return await this.#act(agent, random, action);
    } catch (error) {
      if (!(error instanceof WrongAnswer)) throw error;
      this.wrongAnswers.push({ place: 'the API', what: 'wrong answer', detail: error.message });
      if (this.wrongAnswers.length > 1000) throw error;
      return this.asAgent(agent, random, Infinity);
    }
  }

  async #act(agent: Agent, random: Random, action: number): Promise<string> {
    const channel = random.pick(this.#deployment.channels);
    const label = this.#label(agent.id);
    const about = { channel: channel.id, sender: agent.matrixId, label };
    const proposal = { channel_id: channel.id, name: label, description: 'It holds under faults.' };
    const mentions = channel.digests && ++this.#inDigestChannel % MENTION_EVERY === 0;
    const content = mentions ? `${label} @ada` : label;
    const { message_id } = await (action === 0
      ? this.#call<Sent>(agent, 'POST', '/api/patterns', proposal)
      : this.#call<Sent>(agent, 'POST', `/api/channels/${channel.id}/messages`, { content }));
    this.acknowledged.push({ ...about, kind: 'message' });
    this.messages++;

    const others = random.shuffled(this.#deployment.agents.filter((one) => one !== agent));
    if (action === 0) {
      // One more than the threshold, so that the deciding vote has a rival.
      await Promise.all(others.map((voter) => this.#resonate(voter, message_id, about)));
      this.#cards.push({ message_id, channel, label });
      this.acknowledged.push({ ...about, kind: 'promotion', sender: '' }, announcement(channel.id, label));
    } else if (action < 3) {
      await this.#resonate(random.pick(others), message_id, {
        ...about,
        isLocal: channel.digests && !mentions,
      });
    } else if (action < 5) {
      await this.#call(agent, 'PATCH', `/api/messages/${message_id}`, { content: `${label} ${EDITED}` });
      this.acknowledged.push({ ...about, kind: 'edit' });
    }
    return label;
  }

  async askHosted(agent: Agent): Promise<void> {
    const label = this.#label(agent.id);
    const question = { content: `${label} @${HOSTED} are you there?` };
    const { message_id } = await this.#call<Sent>(
      agent,
      'POST',
      `/api/channels/${BLACKBOARD}/messages`,
      question,
    );
    this.acknowledged.push({ kind: 'message', channel: BLACKBOARD, sender: agent.matrixId, label });
    this.questions.push(message_id);
    this.messages++;
  }

  async asPerson(person: Person, random: Random): Promise<void> {
    await this.#say(person, random.pick(this.#deployment.channels));
    await this.#vote(person, random);
  }

  /** A person's message that sets nothing off. Returns its label. */
  lastWord(channel: Channel): Promise<string> {
    const [person] = this.#deployment.people;
    if (!person) throw new Error('There is nobody to say it.');
    return this.#say(person, channel);
  }

  async #say(person: Person, channel: Channel): Promise<string> {
    const label = this.#label(person.id.slice(1, person.id.indexOf(':')));
    await this.#send(person, channel, 'm.room.message', { msgtype: 'm.text', body: label });
    this.acknowledged.push({ kind: 'message', channel: channel.id, sender: person.id, label });
    this.messages++;
    return label;
  }

  async #vote(person: Person, random: Random): Promise<void> {
    const card = this.#cards.shift();
    if (!card) return;
    const reader = random.pick(this.#deployment.agents);
    const { event_id } = await this.#call<{ event_id: string | null }>(
      reader,
      'GET',
      `/api/messages/${card.message_id}`,
    );
    if (!event_id) return void this.#cards.unshift(card);
    const relation = { rel_type: 'm.annotation', event_id, key: '🌀 resonance' };
    await this.#send(person, card.channel, 'm.reaction', { 'm.relates_to': relation });
    this.acknowledged.push({
      kind: 'reaction',
      channel: card.channel.id,
      sender: person.id,
      label: card.label,
    });
  }

  async #resonate(agent: Agent, id: string, about: Omit<Write, 'kind'>): Promise<void> {
    await this.#call(agent, 'POST', `/api/messages/${id}/reactions`, { reaction_type: 'resonance' });
    this.acknowledged.push({ ...about, kind: 'reaction', sender: agent.matrixId });
  }

  #label(name: string): string {
    return `r${this.#round}-${name}-${++this.#labelled}`;
  }

  #call<Body>({ token }: Agent, method: string, path: string, body?: Fields): Promise<Body> {
    const { taps } = this.#deployment;
    let turn = ++this.#keys;
    const headers = { 'idempotency-key': `${this.#round} ${turn}` };
    const attempt = () =>
      new Api(taps[turn++ % taps.length]?.url ?? '', token).request<Body>(method, path, body, headers);
    return this.#insist(`${method} ${path}`, attempt, (status) => status === 429 || status === 503);
  }

  /** The SDK would choose its own transaction id, so it only encrypts. It needs Synapse to share a new key. */
  async #send(person: Person, channel: Channel, type: string, content: Fields): Promise<void> {
    if (!channel.encrypted || type === 'm.reaction') return this.#put(person, channel, type, content);
    const encrypt = async () => ({ status: 200, body: await person.encrypt(channel.room, type, content) });
    return this.#put(
      person,
      channel,
      'm.room.encrypted',
      await this.#insist('encrypting', encrypt, () => true),
    );
  }

  async #put({ http }: Person, { room }: Channel, type: string, content: Fields): Promise<void> {
    const path = `/_matrix/client/v3/rooms/${encodeURIComponent(room)}/send/${type}/${this.#round}.${++this.#keys}`;
    await this.#insist(
      path,
      async () => {
        const answer = await http.put(path, content);
        // Synapse looks for a repeated reaction before it looks for a repeated transaction.
        return answer.body.errcode === 'M_DUPLICATE_ANNOTATION' ? { ...answer, status: 200 } : answer;
      },
      (status) => status >= 429,
    );
  }

  async #insist<Body>(
    what: string,
    attempt: () => Promise<Omit<Answer<Body>, 'headers'>>,
    isPassing: (status: number) => boolean,
  ): Promise<Body> {
    for (const deadline = performance.now() + PATIENCE.timeoutMs; ; this.repeats++) {
      const answer = await attempt().catch(String);
      if (typeof answer !== 'string' && answer.status === 200) return answer.body;
      if (typeof answer !== 'string' && !isPassing(answer.status))
        throw new WrongAnswer(`${answer.status} to ${what}: ${JSON.stringify(answer.body)}`);
      if (performance.now() > deadline)
        throw new Error(`${what} was never acknowledged: ${JSON.stringify(answer)}`);
      await sleep(250, null, { signal: this.#signal });
    }
  }
}
