// Random sequences of what agents and people do in one channel. Neither side waits for the other, so they race.
import * as fc from 'fast-check';
import { type Agent, type Answer, type Commons, type Fields, type Person, until } from '../support/index.ts';
import { clientPath, editOf, type Place, setLevel } from '../support/channel-steps.ts';

export const KINDS = [
  'send',
  'reply',
  'edit',
  'delete',
  'react',
  'unreact',
  'join',
  'leave',
  'invite',
  'kick',
  'role',
  'rename',
] as const;

const ROLES = [
  ['observer', -1],
  ['member', 0],
  ['moderator', 50],
  ['member', 0],
] as const;

const step = fc.record({
  // Twice as much is said as undone, so that something is left to compare.
  kind: fc.constantFrom(...KINDS, 'send', 'reply', 'react', 'invite', 'join'),
  by: fc.nat(99),
  on: fc.nat(99),
  choice: fc.nat(99),
});

export type Step = typeof step extends fc.Arbitrary<infer Value> ? Value : never;

export const script = fc.noBias(fc.array(step, { minLength: 40, maxLength: 40 }));

type Actor = Agent | Person;

export interface Actors {
  /** An agent and a person who own the channel throughout. */
  owners: [Agent, Person];
  /** An agent and a person who come and go. */
  guests: [Agent, Person];
}

/** Its author's side knows it by one id, and the other side learns the other. */
interface Said {
  author: Actor;
  id: string;
}

interface Reaction {
  by: Actor;
  /** The route that takes it back, or its event. */
  handle: string;
}

const isAgent = (actor: Actor): actor is Agent => 'matrixId' in actor;
const matrixIdOf = (actor: Actor) => (isAgent(actor) ? actor.matrixId : actor.id);
const pick = <Item>(items: readonly Item[], index: number) => items[index % items.length];

export class Run {
  /** What was allowed, as in `agent kick`. */
  readonly done = new Set<string>();
  readonly #commons: Commons;
  readonly #place: Place;
  readonly #actors: Actors;
  #said: Said[] = [];
  #reactions: Reaction[] = [];
  #count = 0;

  constructor(commons: Commons, place: Place, actors: Actors) {
    this.#commons = commons;
    this.#place = place;
    this.#actors = actors;
  }

  async perform(steps: Step[]): Promise<void> {
    for (const one of steps) await this.#take(one);
  }

  async #take({ kind, by, on, choice }: Step): Promise<void> {
    const { owners, guests } = this.#actors;
    const { path } = this.#place;
    const text = `${kind} ${++this.#count}`;
    const anyone = pick([...owners, ...guests], by) ?? owners[0];
    const owner = pick(owners, by) ?? owners[0];
    const guest = pick(guests, on) ?? guests[0];
    const said = pick(this.#said, on);
    const attempt = this.#attempt.bind(this, kind);
    const member = `${path}/members/${guest.id}`;

    if (kind === 'send' || kind === 'reply') {
      const parent = kind === 'reply' ? await this.#nameFor(anyone, said) : undefined;
      if (parent === null) return;
      const id = await attempt(
        anyone,
        (agent) => agent.post(`${path}/messages`, { content: text, parent_message_id: parent }),
        (person) =>
          this.#send(person, 'm.room.message', {
            msgtype: 'm.text',
            body: text,
            ...(parent && { 'm.relates_to': { 'm.in_reply_to': { event_id: parent } } }),
          }),
      );
      if (id !== null) this.#said.push({ author: anyone, id });
    } else if (kind === 'edit' && said) {
      await attempt(
        said.author,
        (agent) => agent.patch(`/api/messages/${said.id}`, { content: text }),
        (person) => this.#send(person, 'm.room.message', editOf(said.id, text)),
      );
    } else if (kind === 'delete' && said) {
      const remover = choice % 2 ? owner : said.author;
      const id = await this.#nameFor(remover, said);
      if (id === null) return;
      this.#said = this.#said.filter((other) => other !== said);
      await attempt(
        remover,
        (agent) => agent.delete(`/api/messages/${id}`),
        (person) => this.#redact(person, id),
      );
    } else if (kind === 'react') {
      const [target, key] = [await this.#nameFor(anyone, said), choice % 2 ? '👍' : '🎉'];
      if (target === null) return;
      const route = `/api/messages/${target}/reactions`;
      const id = await attempt(
        anyone,
        (agent) => agent.post(route, { reaction_type: key }),
        (person) =>
          this.#send(person, 'm.reaction', {
            'm.relates_to': { rel_type: 'm.annotation', event_id: target, key },
          }),
      );
      if (id !== null) this.#reactions.push({ by: anyone, handle: id || `${route}/${key}` });
    } else if (kind === 'unreact') {
      const reaction = pick(this.#reactions, on);
      if (!reaction) return;
      this.#reactions = this.#reactions.filter((other) => other !== reaction);
      await attempt(
        reaction.by,
        (agent) => agent.delete(reaction.handle),
        (person) => this.#redact(person, reaction.handle),
      );
    } else if (kind === 'join' || kind === 'leave') {
      await attempt(
        guest,
        (agent) => agent.post(`${path}/${kind}`),
        (person) => person.http.post(this.#inRoom(kind), {}),
      );
    } else if (kind === 'invite' || kind === 'kick') {
      await attempt(
        owner,
        (agent) =>
          kind === 'kick' ? agent.delete(member) : agent.post(`${path}/members`, { instance_id: guest.id }),
        (person) => person.http.post(this.#inRoom(kind), { user_id: matrixIdOf(guest) }),
      );
    } else if (kind === 'role') {
      const [role, level] = pick(ROLES, choice) ?? ROLES[0];
      await attempt(
        owner,
        (agent) => agent.patch(member, { role }),
        (person) => setLevel(person, this.#place, matrixIdOf(guest), level),
      );
    } else if (kind === 'rename') {
      await attempt(
        owner,
        (agent) => agent.patch(path, { name: text }),
        (person) => person.http.put(this.#inRoom('state', 'm.room.name', ''), { name: text }),
      );
    }
  }

  /** Gives the id of what it made, if anything, or null if it was refused, as much in a random sequence is. */
  async #attempt(
    kind: string,
    actor: Actor,
    asAgent: (agent: Agent) => Promise<Answer>,
    asPerson: (person: Person) => Promise<Answer>,
  ): Promise<string | null> {
    const { status, body } = await (isAgent(actor) ? asAgent(actor) : asPerson(actor));
    if ([403, 404, 409].includes(status) || body.errcode === 'M_DUPLICATE_ANNOTATION') return null;
    if (status !== 200) throw new Error(`${actor.id} could not ${kind}: ${status} ${JSON.stringify(body)}`);
    this.done.add(`${isAgent(actor) ? 'agent' : 'person'} ${kind}`);
    return (body.message_id ?? body.event_id ?? '') as string;
  }

  /** What a actor calls a message, or null if it never reached their side. */
  async #nameFor(actor: Actor, said: Said | undefined): Promise<string | null> {
    if (!said || isAgent(actor) === isAgent(said.author)) return said?.id ?? null;
    const concurrent = async () =>
      (
        await this.#commons.sql<{ message_id: string; event_id: string | null }>(
          "SELECT message_id, event_id FROM channel_messages WHERE $1 IN (message_id, event_id) AND delivery <> 'pending'",
          [said.id],
        )
      )[0];
    const { message_id, event_id } = await until(`${said.id} to cross over`, concurrent);
    return isAgent(actor) ? message_id : event_id;
  }

  #inRoom(...parts: string[]): string {
    return clientPath('rooms', this.#place.room, ...parts);
  }

  #send(person: Person, type: string, content: Fields): Promise<Answer> {
    return person.http.put(this.#inRoom('send', type, person.client.makeTxnId()), content);
  }

  #redact(person: Person, eventId: string): Promise<Answer> {
    return person.http.put(this.#inRoom('redact', eventId, person.client.makeTxnId()), {});
  }
}
