// One run: everyone writes while the faults strike, all settles, and the checker reads.
import { setTimeout as sleep } from 'node:timers/promises';
import { ok, until } from '../support/index.ts';
import { type Deployment, PATIENCE } from './deployment.ts';
import { check, type Violation } from './checker.ts';
import { checkAnswers } from './hosted.ts';
import { Random } from './random.ts';
import { type FaultName, FAULTS } from './faults.ts';
import { type Guarantee, SABOTAGE } from './sabotage.ts';
import { Follower, readMatrix, readMirror } from './observers.ts';
import { Writers } from './writers.ts';

/** The next fault waits while the outbox holds more, so that Synapse takes its share under faults too. */
const BACKLOG = 150;

export interface Plan {
  seed: number;
  /** Those of one step strike together. */
  steps: FaultName[][];
  /** At least so many are written, spread over the steps. */
  messages: number;
  without?: Guarantee;
  /** The hosted agent is asked something before every step, and not only before the runner is killed. */
  asksThroughout?: boolean;
  tell?: (progress: string) => void;
}

export interface Outcome {
  writers: Writers;
  followers: Follower[];
  violations: Violation[];
}

let rounds = 0;

export async function runRound(
  deployment: Deployment,
  { seed, steps, messages, without, asksThroughout, tell }: Plan,
): Promise<Outcome> {
  const { commons, agents, people, channels } = deployment;
  const [round, random, over] = [++rounds, new Random(seed), new AbortController()];
  const { signal } = over;
  const putBack = without && (await SABOTAGE[without].takeOut(deployment));
  const writers = new Writers(deployment, round, signal);

  const { cursor } = await ok(random.pick(agents).get<{ cursor: string }>('/api/events?wait=0'));
  const followers = agents.slice(0, 3).map((agent) => new Follower(`the feed of ${agent.id}`, agent, cursor));
  const following = followers.map((follower, index) => {
    const own = new Random(seed, 'follower', index);
    return index === 0
      ? follower.byPolling(deployment, own, signal)
      : follower.bySocket(deployment, own, without !== 'cursors', signal);
  });

  // A sender makes one write at a time, which is what gives its writes an order.
  const turns = new Map<object, Promise<unknown>>();
  function inTurn<Result>(sender: object, write: () => Promise<Result>): Promise<Result> {
    const next = (turns.get(sender) ?? Promise.resolve()).then(write);
    turns.set(sender, next);
    return next;
  }
  const heard = (label: string, by: Follower[]) =>
    until(
      `${label} in the feeds`,
      () => by.every(({ place }) => place.writes.some((write) => write.label === label)),
      PATIENCE,
    );
  const agentSays = (action: number) => {
    const agent = random.pick(agents);
    return inTurn(agent, () => writers.asAgent(agent, random, action));
  };
  const context = {
    deployment,
    random,
    agentsTalk: async () => {
      await heard(await agentSays(Infinity), followers.slice(0, without ? 1 : undefined));
    },
    askHosted: () => {
      const agent = random.pick(agents);
      return inTurn(agent, () => writers.askHosted(agent));
    },
    personTalks: () => {
      const person = random.pick(people);
      return inTurn(person, () => writers.asPerson(person, random));
    },
  };

  let allowed = 0;
  const writing = [...agents, ...people].map(async (sender) => {
    const own = new Random(seed, sender.id);
    while (allowed >= 0) {
      await sleep(own.below(1000));
      if (writers.messages >= allowed) continue;
      await inTurn<unknown>(sender, () =>
        'http' in sender ? writers.asPerson(sender, own) : writers.asAgent(sender, own),
      );
    }
  });

  async function strike(): Promise<void> {
    const pending = async () => (await ok(commons.admin.get<{ pending: number }>('/api/relay'))).pending;
    for (const [index, step] of steps.entries()) {
      const due = Math.ceil((messages * (index + 1)) / steps.length);
      // Nobody runs out of things to say while a fault lasts.
      allowed = Infinity;
      await agentSays(0);
      await sleep(random.below(500));
      tell?.(`${writers.messages} messages; ${step.join(' and ')}`);
      if (asksThroughout) await context.askHosted();
      await Promise.all(step.map((name) => FAULTS[name].run(context)));
      allowed = due;
      await until(
        'the writers and the relay',
        async () => writers.messages >= due && (await pending()) < BACKLOG,
        PATIENCE,
      );
    }
    allowed = -1;
  }

  /** Synapse pushes in order, and the feed is in order. So once a last word has come round, all before it has. */
  async function settle(): Promise<void> {
    const lastWord = async () => {
      const isDigested = async () => (await commons.sql('SELECT FROM digest_queue')).length === 0;
      await until('the last digest', isDigested, PATIENCE);
      await commons.relayed(PATIENCE);
      for (const channel of channels)
        await heard(
          await writers.lastWord(channel),
          followers.slice(0, without === 'cursors' ? 1 : undefined),
        );
    };
    // The first brings in the last votes, and the second follows what they set off.
    await lastWord();
    await lastWord();
  }

  try {
    await Promise.all([strike(), ...writing]);
    const unanswered = await checkAnswers(commons, writers.questions, PATIENCE);
    await settle();
    const places = [
      await readMatrix(deployment, random.pick(people)),
      await readMirror(deployment, random.pick(agents)),
      ...followers.map(({ place }) => place),
    ];
    const violations = places.flatMap(({ name, writes }) =>
      check(
        writers.acknowledged.filter(({ isLocal }) => !isLocal || name !== 'Matrix'),
        {
          name,
          writes: writes.filter(({ label }) => label.startsWith(`r${round}-`)),
        },
      ),
    );
    return { writers, followers, violations: [...writers.wrongAnswers, ...unanswered, ...violations] };
  } finally {
    allowed = -1;
    over.abort();
    await Promise.allSettled([...following, ...writing]);
    await putBack?.();
  }
}
