// What a rebuild reads in an event besides its facts. While the Commons runs, it knows all this first hand.
import type { Fact, Source } from './facts.ts';
import type { EventId, InstanceId } from './ids.ts';
import type { Channel, Pattern } from './model.ts';
import type { StreamState } from './vocabulary.ts';

/** A channel, as far as its room's name, topic and join rule do not say it. */
export type Description = Pick<
  Channel,
  | 'channel_id'
  | 'channel_type'
  | 'is_persistent'
  | 'metadata'
  | 'pattern_threshold'
  | 'pattern_human_votes'
  | 'created_by'
  | 'created_at'
  | 'archived_at'
> &
  Partial<Pick<Channel, 'name' | 'dm_pair' | 'linked_at' | 'room_is_ours'>>;

export type Terms = Pick<Pattern, 'proposed_by' | 'threshold' | 'human_votes_required'>;

/** What is left of a proposal whose record is redacted. It holds no text: that is on the card. */
export type Withdrawal = Terms &
  Pick<Pattern, 'pattern_id' | 'message_id' | 'supersedes' | 'voters' | 'closed_at' | 'closed_by'>;

export interface StoredEvent {
  source: Source;
  sender: InstanceId;
  facts: Fact[];
  redacted: boolean;
  /** Of a message or an edit of ours. */
  stream?: StreamState;
  /** Of a record of ours. */
  terms?: Terms;
  /** The bot's notice beside a card, or an edit of that notice. */
  tally?: { kind: 'tally_notice' | 'tally'; of: EventId };
  withdrawal?: Withdrawal;
  /** Of a deleted message that has replies. */
  tombstone?: { nonce: string | null; threadRoot: EventId | null };
}
