// PROPERTY_SEED and PROPERTY_RUNS explore further than the suite has time for.
import { beforeAll, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import { type Agent, type Commons, eventually, type Socket, startCommons } from '../support/index.ts';
import { applyFrame, matrixPicture, mirrorPicture, nameOf, type Picture, readPicture } from './snapshots.ts';
import { type Actors, KINDS, Run, script } from './random-actions.ts';
import { appoint, heard, openChannel, type Place } from '../support/channel-steps.ts';

let commons: Commons;
let watcher: Agent;
let actors: Actors;

// Shrinking would take minutes, and a race does not come back on demand.
const RUNS = {
  seed: Number(process.env.PROPERTY_SEED ?? 20251004),
  numRuns: Number(process.env.PROPERTY_RUNS ?? 3),
  endOnFailure: true,
  includeErrorInReport: true,
};

beforeAll(async () => {
  commons = await startCommons();
  const [scout, weaver, ada, bob] = await Promise.all([
    commons.agent('scout'),
    commons.agent('weaver'),
    commons.person('ada'),
    commons.person('bob'),
  ]);
  watcher = await commons.agent('watcher');
  actors = { owners: [scout, ada], guests: [weaver, bob] };
});

async function newRun(is_public: boolean): Promise<[Run, Place]> {
  const [agent, person] = actors.owners;
  const place = await openChannel(agent, [watcher, person, ...actors.guests], { is_public });
  await appoint(agent, place, person, 'owner');
  return [new Run(commons, place, actors), place];
}

/** The outbox is empty and every push has arrived, as has whatever those set off. */
async function settle(place: Place): Promise<void> {
  for (const body of ['that was all', 'really all']) {
    await commons.relayed();
    await heard(watcher, actors.owners[1], place, body);
  }
}

function caughtUp(first: Picture, socket: Socket, place: Place): Picture {
  const picture = structuredClone(first);
  for (const frame of socket.all({ channel_id: place.id })) applyFrame(picture, frame as ServerFrame);
  return picture;
}

/** Guards against a sequence in which nearly everything is refused. */
function expectVariety(runs: Run[]): void {
  const done = [...new Set(runs.flatMap((run) => [...run.done]))];
  expect(new Set(done.map((action) => action.split(' ')[1]))).toEqual(new Set(KINDS));
  expect(done.length).toBeGreaterThan(KINDS.length * 1.5);
}

test("a first read plus the feed's frames equals a fresh read, live or replayed, and Matrix agrees", async () => {
  const runs: Run[] = [];
  const property = fc.property(script, fc.boolean(), fc.nat(20), async (steps, isPublic, readAfter) => {
    const [run, place] = await newRun(isPublic);
    runs.push(run);
    await run.perform(steps.slice(0, readAfter));
    const live = await watcher.connect();
    const first = await readPicture(watcher, place);
    // A channel frame says only that something changed, so a client reads the channel again.
    let name = Promise.resolve(first.name);
    const reread = () => (name = nameOf(watcher, place));
    if (live.all({ type: 'channel' }).length > 0) void reread();
    live.raw.on('message', () => live.frames.at(-1)?.type === 'channel' && void reread());

    await run.perform(steps.slice(readAfter));
    await settle(place);
    const replayed = await watcher.connect({ since: live.frames[0]?.cursor as string });
    await eventually(async () => {
      const fresh = await readPicture(watcher, place);
      for (const socket of [live, replayed])
        expect({ ...caughtUp(first, socket, place), name: await name }).toEqual(fresh);
    });
    watcher.disconnect();

    // State that both sides changed at once is put right by a read of the room, which follows the push.
    await eventually(async () => {
      expect(await mirrorPicture(watcher, place)).toEqual(
        await matrixPicture(actors.owners[1], place, commons.botId),
      );
    });
  });
  await fc.assert(property, RUNS);
  expectVariety(runs);
});
