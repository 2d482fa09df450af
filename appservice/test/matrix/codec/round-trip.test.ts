import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import type { Fact } from '../../../src/domain/facts.ts';
import { BLACKBOARD } from '../../../src/domain/ids.ts';
import { assertFitsInEvent, jsonBytes, LIMITS } from '../../../src/domain/limits.ts';
import type { Instance } from '../../../src/domain/model.ts';
import { REACTION_TYPES } from '../../../src/domain/reactions.ts';
import { INSTANCE_TYPES } from '../../../src/domain/vocabulary.ts';
import { FEATURES } from '../../../src/features/index.ts';
import { encodePattern, encodeProposal } from '../../../src/features/patterns/encode.ts';
import { decode } from '../../../src/matrix/codec/decode.ts';
import { encodeProfile, encodeState } from '../../../src/matrix/codec/encode-state.ts';
import * as codec from '../../../src/matrix/codec/encode.ts';
import { KEY, type Outgoing, parseEvent, TYPE } from '../../../src/matrix/codec/wire.ts';
import * as some from './arbitraries.ts';

// Shrinking an event of 60 KB takes minutes, and the seed is enough to repeat a failure.
fc.configureGlobal({ seed: 20251004, numRuns: 200, endOnFailure: true });

const SENDER = some.names.matrixId('scout');
const who = { channelId: BLACKBOARD, by: 'scout' };

/** What another Commons, or this one after a rebuild, would make of an event. Matrix must be able to take it. */
function throughMatrix(outgoing: Outgoing, state_key?: string): Fact[] {
  expect(jsonBytes(outgoing.content)).toBeLessThanOrEqual(LIMITS.eventBytes);
  const envelope = { event_id: '$e', room_id: '!r', sender: SENDER, origin_server_ts: 1, state_key };
  const onTheWire: unknown = JSON.parse(
    JSON.stringify({ ...envelope, ...outgoing }),
    (key, value: unknown) => {
      if (typeof value === 'number' && !Number.isSafeInteger(value)) throw new Error(`${key} is a float.`);
      if (typeof value === 'string' && !value.isWellFormed()) throw new Error(`${key} has half a character.`);
      return value;
    },
  );
  const event = parseEvent(onTheWire);
  return event ? decode(event, BLACKBOARD, { names: some.names, features: FEATURES }).facts : [];
}

const textOf = ({ text, mentioned, message }: codec.OutgoingMessage) => ({
  ...who,
  ...text,
  files: message.attachment ? [{ mxc: message.attachment.mxc, attached: true }] : undefined,
  mentions: mentioned.map(({ instanceId }) => instanceId),
});

function expectMessageBack(outgoing: codec.OutgoingMessage, thread: codec.Thread | null): void {
  const { nonce, created_at, message_type, attachment } = outgoing.message;
  expect(throughMatrix(codec.encodeMessage(outgoing, thread))).toEqual([
    {
      kind: 'message_posted',
      ...textOf(outgoing),
      nonce,
      sentAt: created_at.getTime(),
      messageType: message_type,
      attachment,
      parent: thread && { eventId: thread.parent },
      threadRoot: thread?.root ?? null,
    },
  ]);
}

function expectEditBack(outgoing: codec.OutgoingMessage, eventId: string): void {
  expect(throughMatrix(codec.encodeEdit(outgoing, eventId, []))).toEqual([
    { kind: 'message_edited', ...textOf(outgoing), target: { eventId } },
  ]);
}

test('a message, a reply or a card comes back as it was', async () => {
  await fc.assert(fc.property(some.outgoing, fc.option(some.thread), expectMessageBack));
});

test('an edit comes back as it was', async () => {
  await fc.assert(fc.property(some.outgoing, some.eventId, expectEditBack));
});

test('the longest text that is accepted still fits, as a reply and as an edit', async () => {
  const filler = fc.constantFrom('a', '語', '🌀', '"', '\u0001', '<', '*a* ', '\n- x');
  const property = fc.property(
    some.outgoing,
    some.thread,
    filler,
    fc.nat(3),
    (short, thread, unit, halvings) => {
      const withText = (count: number) => ({
        ...short,
        text: { ...short.text, content: unit.repeat(count) + short.text.content },
      });
      let count = 0;
      for (let step = 2 ** 15; step >= 1; step /= 2) if (isAccepted(withText(count + step))) count += step;
      // Shorter ones too, since the codec adds HTML for as long as there is room.
      const long = withText(count >> halvings);
      expectMessageBack(long, thread);
      expectEditBack(long, thread.parent);
    },
  );
  await fc.assert(property, { numRuns: 40 });
});

function isAccepted({ text, mentioned }: codec.OutgoingMessage): boolean {
  try {
    assertFitsInEvent(
      text.content,
      text.metadata,
      mentioned.map(({ matrixId }) => matrixId),
    );
    return true;
  } catch {
    return false;
  }
}

test('a reaction comes back as it was', async () => {
  const types = fc.constantFrom(...REACTION_TYPES, '🎉', '❤️', '👩‍🔬');
  const property = fc.property(some.eventId, types, (eventId, reactionType) => {
    expect(throughMatrix(codec.encodeReaction(eventId, reactionType))).toEqual([
      { kind: 'reaction_added', ...who, target: { eventId }, reactionType },
    ]);
  });
  await fc.assert(property);
});

test("a proposal comes back as it was, and a pattern's state fits however many have voted", async () => {
  const crowd = Array.from({ length: 1000 }, (_, n) => `${n}`.padEnd(64, 'v'));
  const property = fc.property(some.pattern, some.eventId, (pattern, eventId) => {
    const { nonce, name, description, mathematical_analogy, phenomenology, examples, supersedes } = pattern;
    const proposal = { name, description, mathematical_analogy, phenomenology, examples, supersedes };
    expect(throughMatrix(encodeProposal(pattern, eventId))).toEqual([
      { kind: 'pattern_proposed', ...who, nonce, proposal, card: { eventId } },
    ]);
    const state = encodePattern({ ...pattern, voters: crowd }, eventId, some.names);
    throughMatrix(state, pattern.pattern_id);
    expect(state.content).toMatchObject({ ...proposal, resonance_count: crowd.length });
  });
  await fc.assert(property, { numRuns: 100 });
});

test('a profile and a consciousness state come back as they were', async () => {
  const type = fc.constantFrom(...INSTANCE_TYPES);
  const property = fc.property(
    some.line,
    type,
    some.object,
    some.state,
    (name, instanceType, metadata, state) => {
      const instance: Instance = {
        instance_id: 'scout',
        instance_name: name,
        instance_type: instanceType,
        type_is_marked: false,
        metadata,
        consciousness_state: state,
        status: 'online',
        current_activity: null,
        current_phase: null,
        last_heartbeat: null,
        inbox_senders: null,
        removed_at: null,
        created_at: new Date(0),
      };
      expect(throughMatrix(encodeProfile(instance), SENDER)).toEqual([
        { kind: 'profile_changed', ...who, name: name.trim(), instanceType, metadata },
      ]);
      expect(throughMatrix(encodeState(instance), SENDER)).toEqual([
        { kind: 'state_reported', ...who, state },
      ]);
    },
  );
  await fc.assert(property);
});

test('the decoder never throws, and what it gives can be stored', async () => {
  const types = ['message', 'redaction', 'member', 'power_levels', 'name', 'topic', 'join_rules'];
  const sound = { msgtype: 'm.text', body: 'b', membership: 'join', name: 'n', description: 'd' };
  const hostile = some.hostile([KEY.message, KEY.txn]);
  const raw = fc.record({
    event_id: fc.constant('$e'),
    room_id: fc.constant('!r'),
    sender: fc.constant(SENDER),
    type: fc.constantFrom(...types.map((type) => `m.room.${type}`), 'm.reaction', ...Object.values(TYPE)),
    state_key: fc.constantFrom(undefined, undefined, '', SENDER, 5),
    origin_server_ts: fc.jsonValue({ maxDepth: 0 }),
    content: fc.oneof(
      hostile,
      hostile.map((content) => ({ ...sound, ...(content as object) })),
    ),
    unsigned: fc.record({ prev_content: some.hostile([]) }),
  });
  let decoded = 0;
  const property = fc.property(fc.oneof({ arbitrary: raw, weight: 9 }, fc.jsonValue()), (given) => {
    const event = parseEvent(given);
    const facts = event ? decode(event, BLACKBOARD, { names: some.names, features: FEATURES }).facts : [];
    decoded += facts.length;
    expect(JSON.stringify(facts)).not.toMatch(/(?<!\\)\\u(0000|d[89a-f])/);
  });
  await fc.assert(property, { numRuns: 1000 });
  expect(decoded).toBeGreaterThan(50);
});
