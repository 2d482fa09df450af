// The closed sets of words that the API, the tables and the events share.
export const INSTANCE_TYPES = ['agent', 'consciousness_instance', 'human'] as const;
export const STATUSES = ['online', 'away', 'busy', 'offline'] as const;
export const CHANNEL_TYPES = ['global', 'team', 'dm', 'context', 'broadcast'] as const;
export const ROLES = ['owner', 'moderator', 'member', 'observer'] as const;
export const MEMBERSHIPS = ['invite', 'join', 'leave', 'ban'] as const;
export const HISTORY_VISIBILITIES = ['world_readable', 'shared', 'invited', 'joined'] as const;
export const PREFERENCES = ['all', 'mentions', 'none'] as const;
export const MESSAGE_TYPES = ['text', 'structured', 'event', 'pattern', 'broadcast'] as const;
export const DELIVERIES = ['pending', 'delivered', 'failed', 'digested'] as const;
export const MATRIX_MODES = ['full', 'digest'] as const;
export const STREAM_STATES = ['open', 'complete', 'abandoned'] as const;
export const ITEM_KINDS = ['direct', 'mention', 'reply', 'task', 'decision'] as const;

export type InstanceType = (typeof INSTANCE_TYPES)[number];
export type Status = (typeof STATUSES)[number];
export type ChannelType = (typeof CHANNEL_TYPES)[number];
export type Role = (typeof ROLES)[number];
export type Membership = (typeof MEMBERSHIPS)[number];
export type HistoryVisibility = (typeof HISTORY_VISIBILITIES)[number];
export type Preference = (typeof PREFERENCES)[number];
export type MessageType = (typeof MESSAGE_TYPES)[number];
export type Delivery = (typeof DELIVERIES)[number];
export type MatrixMode = (typeof MATRIX_MODES)[number];
export type StreamState = (typeof STREAM_STATES)[number];
export type ItemKind = (typeof ITEM_KINDS)[number];

/** Why a message goes to no inbox of someone for whom it was meant, or may have been. */
export type SkipReason =
  'not_member' | 'muted' | 'senders' | 'trust' | 'ambiguous_name' | 'misspelt_name' | 'command' | 'handled';

/** How an item leaves its inbox. */
export type ItemEnd = 'acknowledged' | 'stopped' | 'gave_up' | 'removed';

/** The other server turns this one away, or it gives no answer. */
export const LINK_CUTS = ['refused', 'unreachable'] as const;
export type LinkCut = (typeof LINK_CUTS)[number];
