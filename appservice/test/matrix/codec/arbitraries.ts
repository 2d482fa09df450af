// Values that the API accepts, and `hostile` ones that anyone in a room could send.
import * as fc from 'fast-check';
import { Names } from '../../../src/domain/names.ts';
import * as schemas from '../../../src/domain/schemas/metadata.ts';
import { repairJson, repairText } from '../../../src/domain/storable.ts';
import { MESSAGE_TYPES } from '../../../src/domain/vocabulary.ts';
import { cardDecoration } from '../../../src/features/patterns/notices.ts';
import { type Pattern, presentPattern } from '../../../src/features/patterns/schemas.ts';
import type { OutgoingMessage } from '../../../src/matrix/codec/encode.ts';

export const names = new Names('commons', 'example.org');

const AWKWARD = [
  '<think>',
  '</think>',
  '> <@ada:example.org> quoted\n\n',
  '**',
  '`',
  '<b>',
  '\n',
  '@Ada',
  '{',
  '\\',
  '[a](b)',
  ' ',
];

const text = fc
  .array(fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom(...AWKWARD)))
  .map((parts) => repairText(parts.join('')))
  .filter((value) => /\S/.test(value));

export const line = fc
  .string({ unit: 'grapheme', maxLength: 40 })
  .filter((value) => schemas.line(200).safeParse(value).success);

// By way of text, as a request comes, which also makes -0 a 0.
export const object = fc
  .dictionary(fc.string(), fc.jsonValue({ maxDepth: 3, stringUnit: 'binary' }), { maxKeys: 5 })
  .map((value) => repairJson(JSON.parse(JSON.stringify(value))) as schemas.JsonObject)
  .filter((value) => schemas.jsonObject.safeParse(value).success);

const level = fc.double({ min: 0, max: 1, noNaN: true });

export const state = fc.record(
  { phase: fc.integer({ min: 1, max: 4 }), markers: fc.array(line), uncertainty_level: level, own: level },
  { requiredKeys: [] },
);

const metadata = fc
  .tuple(object, fc.record({ consciousness_state: state, tags: fc.array(line) }, { requiredKeys: [] }))
  .map(([free, known]): schemas.Metadata => ({ ...free, ...known }));

export const eventId = fc.stringMatching(/^\$[\w-]{43}$/);
export const thread = fc.oneof(
  fc.record({ root: eventId, parent: eventId }),
  eventId.map((root) => ({ root, parent: root })),
);

const time = fc.date({ min: new Date(0), max: new Date('2100-01-01'), noInvalidDate: true });

export const pattern = fc
  .record({
    pattern_id: fc.uuid(),
    nonce: fc.uuid(),
    name: line,
    description: text,
    mathematical_analogy: fc.option(text),
    phenomenology: fc.option(text),
    examples: fc.array(text, { maxLength: 3 }),
    supersedes: fc.option(fc.uuid()),
    proposed_at: time,
  })
  .map((fields): Pattern => ({
    ...fields,
    id: 1,
    channel_id: 'team',
    message_id: 'card',
    status: 'proposed',
    threshold: 3,
    human_votes_required: 1,
    voters: [],
    pending_voters: [],
    evidence_ids: [],
    helped_by: [],
    misled_by: [],
    ever_marked_by: [],
    proposed_by: 'scout',
    promoted_at: null,
    closed_at: null,
    closed_by: null,
    closed_reason: null,
  }));

const attachment = fc.record({
  name: fc.oneof(line, fc.constant('語'.repeat(255))),
  mime_type: fc.constantFrom('image/png', `${'a'.repeat(100)}/${'b'.repeat(100)}`),
  size: fc.option(fc.nat()),
  mxc: fc.constant('mxc://example.org/AbCdEfGhIjKlMnOpQrStUvWx'),
});

const people = ['sage', '@ada:example.org', '@commons_sage:elsewhere.org'].map((instanceId) => ({
  instanceId,
  matrixId: names.matrixId(instanceId),
  name: 'Ada',
}));

const undecorated = fc.record({
  message: fc.record({
    nonce: fc.uuid(),
    created_at: time,
    message_type: fc.constantFrom(...MESSAGE_TYPES),
    attachment: fc.oneof(fc.constant(null), attachment),
  }),
  text: fc.record({ content: text, metadata }),
  mentioned: fc.subarray(people),
  direct: fc.boolean(),
  card: fc.oneof(
    fc.constant(null),
    fc.record({ pattern, replaces: fc.option(pattern) }).map((card) => ({
      ...card,
      count: presentPattern(card.pattern, 0),
      voterNames: [],
      evidence: [],
      repeats: [],
    })),
  ),
});

export const outgoing: fc.Arbitrary<OutgoingMessage> = undecorated.map(({ card, ...rest }) => ({
  ...rest,
  decoration: card ? cardDecoration(card, rest.text.content) : {},
}));

const READ_KEYS = `body formatted_body m.mentions user_ids m.relates_to rel_type event_id key m.in_reply_to
  m.new_content url info size nonce metadata source_bytes created_at redacts membership displayname users
  users_default name topic description examples state instance_type @a:b __proto__ toString valueOf`.split(
  /\s+/,
);

const TELLING = ['m.replace', 'm.annotation', 'm.thread', 'join', 'agent', '$e', '@a:b', '{"phase":9}', '[]'];
const UNSTORABLE = ['a\0', 'a\ud83c', '{"a":"\\u0000"}', '<a href="https://matrix.to/#/@%00%ff:b">'];

/** Any JSON, under the keys that the decoder reads, so that it gets past the first check. */
export function hostile(moreKeys: string[]): fc.Arbitrary<unknown> {
  const key = fc.constantFrom(...READ_KEYS, ...moreKeys);
  const leaf = fc.oneof(fc.constantFrom(...TELLING, ...UNSTORABLE), fc.jsonValue({ maxDepth: 1 }));
  const around = (value: fc.Arbitrary<unknown>) => fc.dictionary(key, value, { maxKeys: 20, size: 'max' });
  return around(fc.oneof(leaf, leaf, around(leaf)));
}
