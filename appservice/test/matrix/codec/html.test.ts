import { expect, test } from '@jest/globals';
import { pillsIn } from '../../../src/matrix/codec/html.ts';

const SCOUT = '@scout:example.org';
const address = `https://matrix.to/#/${SCOUT}`;
const pill = `<a href="${address}">Scout</a>`;

test.each([
  ['as Element writes it', pill],
  [
    'with an encoded id and servers to ask',
    '<a href="https://matrix.to/#/%40scout%3Aexample.org?via=a">S</a>',
  ],
  ['in single quotes and capitals', `<A HREF='${address}'>Scout</A>`],
  ['without quotes', `<a href=${address}>Scout</a>`],
  ['with a character reference', '<a href="https://matrix.to/#/&#64;scout:example.org">Scout</a>'],
  [
    'after the quotation in a reply',
    `<mx-reply><a href="https://matrix.to/#/@ada:a">Ada</a></mx-reply>${pill}`,
  ],
])('a pill is found %s', (_, html) => {
  expect(pillsIn(html)).toEqual([SCOUT]);
});

test.each([
  ['shown as code', `<code>&lt;a href="${address}"&gt;</code>`],
  ['in a comment', `<!-- ${pill} -->`],
  ['in nested quotations', `\n<mx-reply><mx-reply>old</mx-reply>${pill}</mx-reply>Hello`],
  ['in another attribute', `<a data-href="${address}">Scout</a>`],
  ['for a room', '<a href="https://matrix.to/#/#room:example.org">Room</a>'],
])('a link %s mentions nobody', (_, html) => {
  expect(pillsIn(html)).toEqual([]);
});
