import { expect, test } from '@jest/globals';
import { decode } from '../../../src/matrix/codec/decode.ts';
import { encodeAside, encodeMessage } from '../../../src/matrix/codec/encode.ts';
import { parseEvent } from '../../../src/matrix/codec/wire.ts';
import * as element from '../../support/element-events.ts';
import { names } from './arbitraries.ts';

const ADA = `@ada:${names.server}`;
const MXC = 'mxc://example.org/abc';

function factOf([type, content]: element.Sendable, state_key?: string) {
  const event = parseEvent({
    event_id: '$e',
    room_id: '!r',
    sender: ADA,
    origin_server_ts: 9,
    type,
    content,
    state_key,
  });
  return event && decode(event, 'team', { names, features: [] }).facts[0];
}

const message = (content: object): element.Sendable => ['m.room.message', { msgtype: 'm.text', ...content }];

test.each<[string, element.Sendable, string, object]>([
  ['an emote', message({ msgtype: 'm.emote', body: 'waves' }), '/me waves', { type: 'emote' }],
  [
    'a poll',
    element.poll('Lunch?', ['Pizza', 'Sushi']),
    'Poll: Lunch?\n1. Pizza\n2. Sushi',
    { type: 'poll', undisclosed: false, answers: [{ id: 'pizza', text: 'Pizza' }, { id: 'sushi' }] },
  ],
  [
    'a pin on the map',
    element.location('geo:51.5008,-0.1247;u=35'),
    'Location: latitude 51.5008, longitude -0.1247 (geo:51.5008,-0.1247)',
    { type: 'location', latitude: 51.5008, longitude: -0.1247 },
  ],
  [
    'a location with a description',
    element.location('geo:1,2', 'Gate 4'),
    'Location “Gate 4”: latitude 1, longitude 2 (geo:1,2)',
    { type: 'location' },
  ],
  [
    'a location whose body is its label',
    message({ msgtype: 'm.location', body: 'Big Ben', geo_uri: 'geo:51.5,-0.12' }),
    'Location “Big Ben”: latitude 51.5, longitude -0.12 (geo:51.5,-0.12)',
    { type: 'location' },
  ],
  [
    'a sticker',
    ['m.sticker', { body: 'A happy cat', url: MXC }],
    'Sticker: A happy cat',
    { type: 'sticker' },
  ],
  [
    'a call',
    ['m.call.invite', { call_id: '1', version: '1', lifetime: 60_000 }],
    'Started a call.',
    { type: 'call' },
  ],
  ['a voice message', element.voiceMessage(MXC, 2500), 'Voice message', { type: 'voice', duration_ms: 2500 }],
  [
    'a spoiler',
    message({
      body: 'It was the butler',
      formatted_body: 'It was <span data-mx-spoiler>the <b>butler</b></span>',
    }),
    'It was ||the butler||',
    { type: 'spoiler' },
  ],
  [
    'a spoiler that the plain text leaves out',
    message({
      body: 'It was [Spoiler]',
      formatted_body: 'It was <span data-mx-spoiler="plot">Q &amp; A</span>',
    }),
    'It was [Spoiler] ||Q & A||',
    { type: 'spoiler' },
  ],
  [
    "a forwarded answer of the bot's",
    element.forwarded(encodeAside('Nothing is waiting.', '$command', null).content),
    'Forwarded from the Commons:\n> Nothing is waiting.',
    { type: 'forward', author: 'system' },
  ],
])('%s says what it is', (_, sent, content, sent_as) => {
  expect(factOf(sent)).toMatchObject({ kind: 'message_posted', content, metadata: { sent_as } });
});

test("a forwarded message takes on nothing of its author's: no date, state, type or mention", () => {
  const { content } = encodeMessage(
    {
      message: { nonce: 'n', created_at: new Date(1), message_type: 'event', attachment: null },
      text: { content: '@critic look\nhere', metadata: { consciousness_state: { phase: 3 } } },
      mentioned: [{ instanceId: 'critic', matrixId: names.matrixId('critic'), name: 'critic' }],
      direct: false,
      decoration: {},
      sender: names.matrixId('scout'),
    },
    null,
  );
  const fact = factOf(element.forwarded(content));
  expect(fact).toMatchObject({
    content: 'Forwarded from scout:\n> @critic look\n> here',
    nonce: null,
    sentAt: null,
    messageType: 'text',
    mentions: [],
    scanned: true,
  });
  expect(fact).toHaveProperty('metadata', { sent_as: { type: 'forward', author: 'scout' } });
});

test('a live location is one message, which each position edits', () => {
  expect(factOf(['org.matrix.msc3672.beacon_info', { live: true, timeout: 900_000 }], ADA)).toMatchObject({
    kind: 'message_posted',
    content: 'Started sharing a live location.',
  });
  expect(factOf(element.livePosition('$sharing', 'geo:3,4'))).toMatchObject({
    kind: 'message_edited',
    target: { eventId: '$sharing' },
    content: 'Live location: latitude 3, longitude 4 (geo:3,4)',
  });
});

test('an edit of a poll replaces its question and its answers', () => {
  const [type, replacement] = element.poll('Dinner?', ['Soup']);
  const relation = { rel_type: 'm.replace', event_id: '$poll' };
  expect(factOf([type, { 'm.new_content': replacement, 'm.relates_to': relation }])).toMatchObject({
    kind: 'message_edited',
    content: 'Poll: Dinner?\n1. Soup',
    metadata: { sent_as: { question: 'Dinner?' } },
  });
});

test('a kind with its parts missing is plain text, or nothing', () => {
  expect(factOf(message({ msgtype: 'm.location', body: 'Somewhere', geo_uri: 7 }))).toMatchObject({
    content: 'Somewhere',
  });
  expect(factOf(['org.matrix.msc3381.poll.start', { 'org.matrix.msc3381.poll.start': 'x' }])).toBeUndefined();
});
