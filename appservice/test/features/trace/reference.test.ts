import { expect, test } from '@jest/globals';
import { idInReference } from '../../../src/features/trace/reference.ts';

const MESSAGE = '0b9f6c1e-52d3-5a47-9c10-7e1f3a6d8b24';
const OTHER = '11111111-2222-5333-8444-555555555555';
const EVENT = '$Rqnc-F-dvnEYJTyHq_iKxU2bZ1CI92-kuZq3a5lr5Zg';

test.each([
  [` ${MESSAGE.toUpperCase()}\n`, MESSAGE],
  [EVENT, EVENT],
  [`https://matrix.to/#/!room:a.example/${EVENT}?via=a.example&via=b.example`, EVENT],
  [`<https://matrix.to/#/%23team%3Aa.example/${encodeURIComponent(EVENT)}>`, EVENT],
  [`https://a.example/#/room/!room:a.example/${EVENT}`, EVENT],
  [`matrix:roomid/room:a.example/e/${EVENT.slice(1)}?via=a.example`, EVENT],
  ['https://matrix.to/#/!room:a.example/%24old%2Fstyle%2Bid', '$old/style+id'],
  [`https://a.example/dashboard#talk?channel=team_${OTHER}&message=${MESSAGE}`, MESSAGE],
  [`https://a.example/dashboard#talk?channel=team_${OTHER}`, null],
  ['https://matrix.to/#/!room:a.example', null],
  ['this one, 100% please', null],
  ['', null],
])('%j names %s', (pasted, id) => {
  expect(idInReference(pasted)).toBe(id);
});
