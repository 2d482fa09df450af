// What the Commons leaves in Matrix for its own rebuild, and reading it back.
import { z } from 'zod';
import { type ChannelId, type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { Channel, Pattern } from '../../domain/model.ts';
import type { Names } from '../../domain/names.ts';
import type { Description, StoredEvent, Withdrawal } from '../../domain/stored-event.ts';
import { STREAM_STATES } from '../../domain/vocabulary.ts';
import { relationOf } from './decode-message.ts';
import { channel, date } from './decode-published.ts';
import { decode } from './decode.ts';
import { encodeAspect } from './encode-state.ts';
import { type Content, content, KEY, NS, type RoomEvent, TYPE, userId } from './wire.ts';

const WITHDRAWAL = `${NS}.withdrawal`;
/** So many of the longest Matrix ids still fit in an event. */
const VOTERS_KEPT = 200;

const user = (names: Names) => userId.transform((id) => names.instanceId(id));
const terms = { threshold: z.int().min(1), human_votes_required: z.int().min(0) };

/** The channel's state event, with what a room that is not plainly ours cannot tell. */
export const encodeNote = (of: Channel, names: Names): Content => ({
  ...encodeAspect(of, 'settings', names).content,
  name: of.name,
  dm_pair: of.dm_pair?.map((id) => names.matrixId(id)) ?? null,
  linked_at: of.linked_at?.getTime() ?? null,
  room_is_ours: of.room_is_ours,
});

/** Reads a note, or the channel's state event. */
export const decodeDescription = (given: unknown, names: Names): Description | undefined =>
  channel
    .extend({
      created_by: user(names),
      created_at: date,
      archived_at: date.nullable(),
      name: z.string().optional(),
      dm_pair: z.array(user(names)).nullish(),
      linked_at: date.nullish(),
      room_is_ours: z.boolean().optional(),
    })
    .safeParse(given).data;

/** The content of the redaction of a withdrawn proposal's record. */
export const encodeWithdrawal = (pattern: Pattern, names: Names): Content => ({
  [WITHDRAWAL]: {
    pattern_id: pattern.pattern_id,
    message_id: pattern.message_id,
    supersedes: pattern.supersedes,
    threshold: pattern.threshold,
    human_votes_required: pattern.human_votes_required,
    proposed_by: names.matrixId(pattern.proposed_by),
    voters: pattern.voters.slice(0, VOTERS_KEPT).map((id) => names.matrixId(id)),
    closed_by: pattern.closed_by && names.matrixId(pattern.closed_by),
    closed_at: pattern.closed_at?.getTime() ?? null,
  },
});

const decodeWithdrawal = (given: unknown, names: Names): Withdrawal | undefined =>
  z
    .object({
      ...terms,
      pattern_id: z.uuid(),
      message_id: z.uuid(),
      supersedes: z.uuid().nullable(),
      proposed_by: user(names),
      voters: z.array(user(names)),
      closed_by: user(names).nullable(),
      closed_at: date.nullable(),
    })
    .safeParse(given).data;

const streamed = z.object({ [KEY.message]: z.object({ stream: z.enum(STREAM_STATES) }) });
const record = z.object({ ...terms, proposed_by: userId.optional() });
const redaction = z.object({ sender: userId, content });

/** Only our own users are believed in these. */
function ownWords(event: RoomEvent, sender: InstanceId, names: Names): Partial<StoredEvent> {
  const said = event.content;
  const stated = event.type === TYPE.proposal && record.safeParse(said).data;
  if (stated) {
    const { proposed_by: person, ...rest } = stated;
    return {
      terms: { ...rest, proposed_by: sender === SYSTEM && person ? names.instanceId(person) : sender },
    };
  }
  if (event.type !== 'm.room.message') return {};
  const { rel_type, event_id, 'm.in_reply_to': reply } = relationOf(said);
  const isEdit = rel_type === 'm.replace';
  // Of the asides, only a tally is kept track of, and so only it carries a transaction id.
  const of = said[KEY.aside] === true && KEY.txn in said && (isEdit ? event_id : reply?.event_id);
  if (of) return { tally: { kind: isEdit ? 'tally' : 'tally_notice', of } };
  return { stream: streamed.safeParse(isEdit ? said['m.new_content'] : said).data?.[KEY.message].stream };
}

export function decodeStored(event: RoomEvent, channelId: ChannelId, names: Names): StoredEvent {
  const { source, sender, facts } = decode(event, channelId, names);
  const because = event.unsigned.redacted_because;
  if (!because || event.state_key !== undefined) {
    const more = isVirtual(sender) && ownWords(event, sender, names);
    return { source, sender, facts, redacted: Boolean(because), ...more };
  }
  const cause = event.type === TYPE.proposal ? redaction.safeParse(because).data : undefined;
  const isOurs = cause && isVirtual(names.instanceId(cause.sender));
  const withdrawal = isOurs ? decodeWithdrawal(cause.content[WITHDRAWAL], names) : undefined;
  return { source, sender, facts: [], redacted: true, withdrawal };
}
