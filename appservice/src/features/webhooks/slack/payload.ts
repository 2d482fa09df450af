// What a sender posts to one of Slack's incoming webhooks, as the text of one message.
import { z } from 'zod';
import { CommonsError } from '../../../domain/errors.ts';
import { repairJson } from '../../../domain/storable.ts';
import { WEBHOOK_LIMITS } from '../schemas.ts';
import { fromBlocks, joined, list, partWith, plain, quotation, strong, words } from './blocks.ts';
import { dotFor } from './emoji.ts';
import { SlackError } from './error.ts';
import { fromMrkdwn, link } from './mrkdwn.ts';

const field = partWith({ title: words, value: words });
const action = partWith({ text: words, url: words });

const attachment = partWith({
  color: words,
  pretext: words,
  author_name: words,
  author_link: words,
  title: words,
  title_link: words,
  text: words,
  fields: list,
  blocks: list,
  actions: list,
  image_url: words,
  footer: words,
  fallback: words,
});

function fromField(given: unknown): string {
  const { title, value } = field.parse(given);
  const text = fromMrkdwn(value);
  const heading = fromMrkdwn(title).replace(/:$/, '');
  return joined([heading && strong(`${heading}:`), text], text.includes('\n') ? '\n' : ' ');
}

function fromAttachment(given: unknown): string {
  const one = attachment.parse(given);
  const [author, title] = [plain(one.author_name), fromMrkdwn(one.title)];
  const buttons = one.actions
    .map((each) => action.parse(each))
    .map(({ text, url }) => url && link(plain(text), url));
  const content = joined(
    [
      joined([title && strong(link(title, one.title_link)), author && link(author, one.author_link)], '\n'),
      fromMrkdwn(one.text),
      joined(one.fields.map(fromField), '\n'),
      fromBlocks(one.blocks),
      joined([one.image_url && link('Image', one.image_url), ...buttons], ' · '),
    ],
    '\n\n',
  );
  const pretext = fromMrkdwn(one.pretext);
  const body = joined([content || (pretext ? '' : fromMrkdwn(one.fallback)), fromMrkdwn(one.footer)], '\n\n');
  // Before a code block, a list or the like, the dot needs a line of its own.
  const dotted =
    body && joined([dotFor(one.color), body], /^(?:```|[>#|]|[-*] |\d+\. )/.test(body) ? '\n\n' : ' ');
  return joined([pretext, quotation(dotted)], '\n\n');
}

/** A form may hold these as JSON of their own. */
const parts = z.preprocess((given) => (typeof given === 'string' ? jsonIn(given) : given), list);

/** The channel, the name and the icon are the webhook's own, so a payload's are ignored. */
const payload = z.object({ text: words, mrkdwn: z.unknown().optional(), blocks: parts, attachments: parts });

const invalid = (why: string) => new CommonsError('invalid_request', why);

const sizeOf = (value: unknown): number =>
  typeof value === 'object' && value
    ? Object.values(value).reduce((sum: number, one) => sum + sizeOf(one), 1)
    : 1;

function jsonIn(text: string): unknown {
  try {
    // Scripts often leave a raw line break or tab inside a string, and Slack takes that.
    const mended = text.replace(/"(?:[^"\\]|\\.?)*"?/gs, (string) =>
      string.replace(/\p{Cc}/gu, (sign) => JSON.stringify(sign).slice(1, -1)),
    );
    const value = repairJson(JSON.parse(mended));
    if (sizeOf(value) > WEBHOOK_LIMITS.payloadValues)
      throw new CommonsError('too_large', `A payload has at most ${WEBHOOK_LIMITS.payloadValues} values.`);
    return value;
  } catch (error) {
    throw error instanceof SyntaxError ? invalid(`The payload is not valid JSON: ${error.message}.`) : error;
  }
}

/** A form is in parts if `curl -F` or PHP has sent it, and its first line is then the boundary. */
function payloadIn(form: string): string | null {
  const [boundary] = /^--.+(?=\r\n)/.exec(form) ?? [];
  if (boundary === undefined) return new URLSearchParams(form).get('payload');
  for (const part of form.split(`\r\n${boundary}`)) {
    const end = part.indexOf('\r\n\r\n');
    if (/; *name="payload"/i.test(part.slice(0, end))) return part.slice(end).trim();
  }
  return null;
}

/** The body is JSON, or a form whose `payload` is. The content type says little, since `curl -d` labels both as a form. */
export function markdownOf(body: string): string {
  const json = /^\s*[{["]/.test(body) ? body : payloadIn(body);
  if (json === null)
    throw invalid('Send JSON such as {"text": "Hello"}, or a form with that as its `payload`.');
  const parsed = payload.safeParse(jsonIn(json)).data;
  if (!parsed) throw invalid('The payload must be a JSON object, such as {"text": "Hello"}.');
  const { text, mrkdwn, blocks, attachments } = parsed;
  // As in Slack, the text only stands in for blocks.
  const main = fromBlocks(blocks) || (mrkdwn === false ? plain(text) : fromMrkdwn(text));
  const markdown = joined([main, ...attachments.map(fromAttachment)], '\n\n').trim();
  if (markdown === '')
    throw new SlackError('no_text', 'There is nothing to show. Send `text`, `blocks` or `attachments`.');
  return markdown;
}
