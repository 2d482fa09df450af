import { v5 as uuidV5 } from 'uuid';

/** A string that the compiler will not take for an id of another kind. */
export type Id<Kind extends string> = string & { readonly idKind?: Kind };

/** A local name such as `agent_reasoning`, or the Matrix id of someone with an account of their own. */
export type InstanceId = Id<'instance'>;
export type ChannelId = Id<'channel'>;
export type MessageId = Id<'message'>;
export type MatrixId = Id<'matrix user'>;
export type RoomId = Id<'room'>;
export type EventId = Id<'event'>;

export const SYSTEM: InstanceId = 'system';
export const BLACKBOARD: ChannelId = 'blackboard_global';
export const BROADCAST: ChannelId = 'broadcast_system';
export const DEFAULT_CHANNELS = [BLACKBOARD, BROADCAST];
/** The bot's private channel with the operator. */
export const NOTICES: ChannelId = 'operator_notices';

export const LOCAL_ID = /^[a-z0-9][a-z0-9_.-]{0,63}$/;
export const MATRIX_ID = /^@[^:]+:.+$/;

/** Whether the Commons speaks for this instance in Matrix. The others have accounts of their own. */
export const isVirtual = (id: InstanceId): boolean => !id.startsWith('@');

/** The id of an instance that only posts for a tool. The id itself says so, and so that outlasts a rebuild. */
export const WEBHOOK_ID = /^webhook[.][0-9a-f]{12}$/;

/** It has no token and no inbox, and is listed only among its channel's members. */
export const isWebhook = (id: InstanceId): boolean => WEBHOOK_ID.test(id);

export const serverOf = (id: MatrixId): string => id.slice(id.indexOf(':') + 1);

const ID_NAMESPACE = uuidV5('consciousness_commons.org', uuidV5.DNS);

// The sender is part of the name, so every server computes the same id and a copied nonce gains nothing.
export const derivedId = (kind: string, sender: MatrixId, nonce: string): string =>
  uuidV5(`${kind}\n${sender}\n${nonce}`, ID_NAMESPACE);

export const messageIdOf = (sender: MatrixId, nonce: string): MessageId =>
  derivedId('message', sender, nonce);

/** Stands where a channel's id would, for a room that is no channel. */
export const standInFor = (room: RoomId): ChannelId => `channel_${uuidV5(`room\n${room}`, ID_NAMESPACE)}`;
