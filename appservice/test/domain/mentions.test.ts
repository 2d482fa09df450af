import { describe, expect, test } from '@jest/globals';
import { choices } from '../../src/domain/addressing-notices.ts';
import { headAndTail, splitCommand, unquoted } from '../../src/domain/commands.ts';
import { Directory, type Mentionable, namesIn, openingName } from '../../src/domain/mentions.ts';

const agent = (instanceId: string, name: string): Mentionable => ({
  instanceId,
  name,
  matrixId: `@commons_${instanceId}:a.org`,
});
const account = (matrixId: string, name: string): Mentionable => ({ instanceId: matrixId, matrixId, name });

const ROOM = [
  agent('scout', 'Scout'),
  agent('agent_reasoning', 'Reasoning Agent'),
  agent('reviewer', 'Code Reviewer'),
  agent('writer', 'Code Writer'),
  agent('zoe', 'Zoë Weiß'),
  agent('ko', '민수'),
  agent('zh', '小明'),
  agent('el', 'Οδυσσέας'),
  agent('tr', 'Işık'),
  agent('ar', 'محمد'),
  agent('fancy', '🤖 Rover (beta)'),
  account('@ada:a.org', 'Ada Lovelace'),
];

/** For each name in a text that fits anyone, the ids of those whom it fits. */
const meant = (text: string, people = ROOM, speaker = '@me:a.org'): string[] =>
  namesIn(text, new Directory(people, speaker))
    .map(({ who }) => who.map((one) => one.instanceId).join(' or '))
    .filter(Boolean);

describe('a mention', () => {
  test.each([
    [
      'agent_reasoning',
      ['@Reasoning hi', '@reasoning  agent?', '@ReasoningAgent', '@reasoning-agent', '@agent-reasoning'],
    ],
    [
      'scout',
      [
        '@SCOUT!',
        '(@scout)',
        "@scout's idea",
        '@scout:hello',
        'so...@scout',
        '**@scout**',
        '@scout...well',
        '@scout—look',
      ],
    ],
    [
      'scout',
      [
        '＠ｓｃｏｕｔ',
        '请@scout看',
        '@scoutさん',
        '@scout-san',
        '@scout님',
        '안녕@scout',
        'و@scout',
        '@scoutকে',
        '@\u200escout',
      ],
    ],
    ['scout', ['@scout:a.org', '@commons_scout:a.org.', '@scout 2 things']],
    ['zoe', ['@Zoë Weiß', '@zoe\u0308 weiss', '@ZOË', '@Zoe\u00a0Weiß']],
    ['ko', ['@민수야 안녕', '@민수님께서', '@민수에게'.normalize('NFD')]],
    ['zh', ['@小明你好', '你好@小明3点见']],
    ['el', ['@ΟΔΥΣΣΕΑΣ']],
    ['tr', ['@IŞIK', "@ışık'a"]],
    ['ar', ['@مُحَمَّد، مرحبا']],
    ['fancy', ['@Rover', '@🤖 Rover (beta) hi']],
    ['reviewer', ['@Code Reviewer look', '@Reviewer']],
    ['@ada:a.org', ['@ada', '@Ada,', '@Lovelace', '@ada:a.org']],
    ['reviewer or writer', ['@Code look']],
  ])('means %s in %j', (who, texts) => {
    expect(texts.map((text) => [text, meant(text)])).toEqual(texts.map((text) => [text, [who]]));
  });

  test.each([
    'me@scout',
    'café@scout'.normalize('NFD'),
    '@scout.example.org',
    '@scout:b.org',
    '@scouting',
    '@scout2',
    '@scout-2',
    '@민수진',
    '@민숙'.normalize('NFD'),
    'https://example.org/@scout',
    '`@scout`',
    '<think>ask @scout</think> It is 4.',
    '> @scout said so\n\nIs that true?',
    '@ scout',
  ])('is not found in %j', (text) => {
    expect(meant(text)).toEqual([]);
  });

  test('may follow another after a slash, or a quotation on the next line', () => {
    expect(meant('@scout/@ada')).toEqual(['scout', '@ada:a.org']);
    expect(meant('> it is done\n@scout is it?')).toEqual(['scout']);
  });

  test('is offered in a form that means the same member to a reader on any server', () => {
    const scout = agent('scout', 'Scout');
    expect(choices([scout, agent('spare', 'Scout')], String)).toBe('scout or spare');
    expect(choices([scout, account('@commons_scout:b.org', 'Scout')], String)).toBe(
      '@commons_scout:a.org or @commons_scout:b.org',
    );
  });

  test("is of a Matrix id, then of a member on the speaker's server, then of the only one of that name", () => {
    const [theirs, critic] = [account('@commons_scout:b.org', 'Scout'), account('@c:b.org', 'Critic')];
    const room = [agent('scout', 'Scout'), theirs, critic, account('@x:b.org', 'scout please')];
    expect(meant('@scout please go, @critic', room)).toEqual(['scout', critic.instanceId]);
    expect(meant('@scout', room, '@bea:b.org')).toEqual([theirs.instanceId]);
    expect(meant('@commons_scout:b.org', room)).toEqual([theirs.instanceId]);
    expect(meant('@Scout', room, '@cy:c.org')).toEqual([`scout or ${theirs.instanceId}`]);
  });

  test('tells namesakes apart by their ids and accents', () => {
    const room = [agent('twin', 'Twin'), agent('twin2', 'Twin'), agent('a', 'José'), agent('b', 'Jose')];
    expect(meant('@Twin @twin @twin2 @josé @JOSE', room)).toEqual([
      'twin or twin2',
      'twin',
      'twin2',
      'a',
      'b',
    ]);
  });

  test('of someone outside the room does not wake a member who shares a word with them', () => {
    const room = [agent('writer', 'Code Writer'), { ...agent('reviewer', 'Code Reviewer'), absent: true }];
    expect(meant('@Code Reviewer, @Code', room)).toEqual(['reviewer', 'writer']);
  });

  test('with a slip in it is near the name that was meant', () => {
    const near = (word: string) => new Directory(ROOM).nearly(word).map((one) => one.instanceId);
    expect(['scuot', 'Reasonning', 'scoutnak', 'about'].map(near)).toEqual([
      ['scout'],
      ['agent_reasoning'],
      ['scout'],
      [],
    ]);
  });

  test('needs no @ at the start of a message, before a colon or a comma', () => {
    const marked = (text: string) => openingName(text, new Directory(ROOM))?.marked ?? false;
    expect(['Scout: go', 'scout, go', '小明，你好', 'Scout went', 'Go, scout'].map(marked)).toEqual([
      true,
      true,
      true,
      false,
      false,
    ]);
  });
});

describe("a command's text", () => {
  test.each([
    ['Quotes: "Measure" twice, then "cut"', 'Quotes', '"Measure" twice, then "cut"'],
    ['scout: «Bonjour», it’s “fine”', 'scout', '«Bonjour», it’s “fine”'],
    ['Motto: "Less is more"', 'Motto', '"Less is more"'],
    ['"Measure" twice: then cut', '"Measure" twice', 'then cut'],
    ['“Look: twice” Measure it: again', 'Look: twice', 'Measure it: again'],
    ["'Don't guess' | ask", "Don't guess", 'ask'],
    ['"A name" "its text"', 'A name', 'its text'],
    ['"A", "B": go', '"A", "B"', 'go'],
    ['小明：你好', '小明', '你好'],
    ['@a:b.org: go', '@a:b.org', 'go'],
    ['read https://example.org/a', 'read https://example.org/a', ''],
  ])('%j is parted into %j and %j', (text, head, tail) => {
    expect(headAndTail(splitCommand(`!commons propose ${text}`).rest)).toEqual([head, tail]);
  });

  test('loses only the quotation marks that enclose a whole name', () => {
    expect(['„Weg“', '« Voie »', '"a" or "b"'].map(unquoted)).toEqual(['Weg', 'Voie', '"a" or "b"']);
  });
});
