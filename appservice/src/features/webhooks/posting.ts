// A webhook's text becomes a message.
import { accessTo } from '../../actions/access.ts';
import { type Call, perform } from '../../actions/call.ts';
import { pauseIn } from '../../actions/paused.ts';
import { isCommand } from '../../domain/commands.ts';
import { CommonsError } from '../../domain/errors.ts';
import { eventLimit, jsonBytes } from '../../domain/limits.ts';
import { mayPost } from '../../domain/permissions.ts';
import { clip } from '../../domain/storable.ts';
import { newMessage } from '../../ledger/messages.ts';
import { post } from '../../ledger/posting.ts';
import { isActive } from '../../store/instances.ts';
import { pausesOn } from '../../store/pauses.ts';
import type { IncomingWebhook } from './schemas.ts';
import { SlackError } from './slack/error.ts';
import { noteUse } from './store.ts';

export const noSuchWebhook = (): CommonsError =>
  new CommonsError('not_found', 'No webhook has this address. It may have been revoked.');

const CUT = '\n\n_(The rest was too long to show.)_';

/** A sender cannot shorten an alert, so it is cut and not refused. Half of the event is left for the HTML. */
function fitted(text: string, encrypted: boolean): string {
  const room = eventLimit(encrypted) / 2;
  if (jsonBytes(text) <= room) return text;
  let start = clip(text, room);
  while (jsonBytes(start) > room) start = clip(start, Math.floor(start.length * 0.9));
  const isInCode = start.split(/^```/m).length % 2 === 0;
  return start + (isInCode ? '\n```' : '') + CUT;
}

/** This Commons runs no command of its own users, but another one in the room would. Markdown hides the backslash. */
const defused = (text: string): string =>
  isCommand(text) ? `\\${text.trimStart().replace('！', '!')}` : text;

export const postByWebhook = (call: Call, webhook: IncomingWebhook, text: string) =>
  perform(call, async (tx) => {
    const { webhook_id: by, channel_id: channelId, created_by: maker } = webhook;
    if (!(await isActive(tx.db, by))) throw noSuchWebhook();
    const access = await accessTo(tx.db, by, channelId);
    if (access.channel.archived_at)
      throw new SlackError('channel_is_archived', "This webhook's channel is archived.");
    if (!mayPost(access))
      throw new CommonsError('forbidden', 'This webhook has lost the role that it needs to post.');
    // Alerts go on while a team is paused. An agent that is paused by name must not speak through its own webhook.
    const own = (await pausesOn(tx.db, maker)).filter(
      (one) => one.instance_id === maker && one.ends_at === null,
    );
    if (pauseIn(own, channelId))
      throw new CommonsError('forbidden', 'The agent that made this webhook is paused.');
    const content = fitted(defused(text), access.channel.encrypted);
    const said = newMessage({ channelId, by, content, messageType: 'text', metadata: { webhook_id: by } });
    const { message } = await post(tx, { ...said, mentions: webhook.agents }, null);
    await noteUse(tx.db, by, tx.now);
    return { message_id: message.message_id };
  });
