import type { Call } from '../../actions/call.ts';
import { CommonsError } from '../../domain/errors.ts';
import type { ActionName } from '../../domain/feature-types.ts';
import type { ChannelId, InstanceId, MessageId } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import { literal } from '../../domain/markdown.ts';
import type { MessageView } from '../../domain/schemas/views.ts';
import { getChannel } from '../../store/channels.ts';
import { type Failure, failuresFor } from '../../store/failures.ts';

/** One person's command in one room. */
export interface Invocation {
  /** The call for an action. It is done once, however often the command is tried. */
  as: (action: ActionName) => Call;
  channelId: ChannelId;
  /** The command's own message. */
  messageId: MessageId;
  /** The message that the command replies to. */
  parentId: MessageId | null;
  /** The members for whom it has pills, in their order. */
  pills: readonly InstanceId[];
  /** What follows the command's name. */
  rest: string;
  /** Whether a channel is this one, or a public one that everyone in this room may read. */
  mayShow: (channelId: ChannelId) => boolean;
  /** A command adds each message that its answer quotes. The answer is then redacted when one is deleted. */
  quotes: Set<MessageId>;
}

export interface Command {
  /** What follows the name, in its usage line. */
  takes: string;
  does: string;
  /**
   * In a room that several Commons share, the user whose Commons runs it. By default, and for null, the room's owner
   * does. Every Commons has to come to the same answer, so it may depend only on what the room holds. With `all`, each
   * runs it, and only the owner answers.
   */
  concerns?(invocation: Invocation): Promise<InstanceId | 'all' | null>;
  /** Returns the answer, in Markdown. */
  run(invocation: Invocation): Promise<string>;
}

/** It is answered with the usage. */
export const mistake = (why: string): CommonsError => new CommonsError('invalid_request', why);

const SHOWN = 20;

export function bullets(lines: readonly string[], most = SHOWN): string {
  const more = lines.length > most ? [`… and ${lines.length - most} more`] : [];
  return [...lines.slice(0, most), ...more].map((line) => `- ${line}`).join('\n');
}

/** The address of a room or of an event in it, safe to use in a Markdown link. */
export function permalink(room: string, event: string | null, via: string): string {
  const place = [room, event].flatMap((id) => (id ? encodeURIComponent(id).replace(/[()]/g, '\\$&') : []));
  return `https://matrix.to/#/${place.join('/')}?via=${via}`;
}

/** The call for what an answer will show. By the audience rule, it reads only what everyone in the room may read. */
export function forRoom({ as, channelId }: Invocation, action: ActionName): Call {
  const call = as(action);
  return { ...call, db: call.db.withAudience({ agent: call.by, channelId }) };
}

/** The failing agents, with only those reasons that everyone in this room may read. */
export function failuresShown(invocation: Invocation): Promise<Failure[]> {
  const { db, by } = forRoom(invocation, 'listFailingAgents');
  return failuresFor(db, by);
}

/** A link that a Matrix client opens in place. */
export async function linkTo(
  { as }: Invocation,
  { channel_id, event_id }: Pick<MessageView, 'channel_id' | 'event_id'>,
): Promise<string> {
  const { db, names } = as('getChannel');
  const channel = await getChannel(db, channel_id);
  const name = literal(channel?.name ?? channel_id);
  return channel?.room_id ? `[${name}](${permalink(channel.room_id, event_id, names.server)})` : name;
}

export const ALL = { page: 1, page_size: LIMITS.pageSize };
