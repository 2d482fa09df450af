// The closed sets that features add to. A feature declares its own entry of `FeatureTypes` in its schemas.ts, with
// `declare module`. The core's unions then include it, though the core imports nothing of the feature.

/**
 * An entry may have these parts:
 * - `action`: the names of its requests, as the audit log has them;
 * - `fact`: what Matrix events state for it;
 * - `operation`: what it puts in the outbox;
 * - `eventKind`: what its Matrix events are recorded as;
 * - `frame`: what it adds to the feed, and `news` where that is stored as a reference;
 * - `inboxFields`: what it adds to an inbox item;
 * - `table`: the names of its tables.
 */
export interface FeatureTypes {
  chat: { action: ChatAction };
}

export type FeatureName = keyof FeatureTypes;

type Part = 'action' | 'fact' | 'operation' | 'eventKind' | 'frame' | 'news' | 'inboxFields' | 'table';

/** One part of the named features' entries, by default of all of them. */
export type Declared<Which extends Part, Name extends FeatureName = FeatureName> = Name extends unknown
  ? FeatureTypes[Name] extends Record<Which, infer Type>
    ? Type
    : never
  : never;

/** A request has one name, whether it comes as a route, a frame, a tool or a chat command. */
export type ActionName = Declared<'action'>;

type ChatAction =
  | 'signIn'
  | 'signOut'
  | 'readInbox'
  | 'watchItem'
  | 'stopAnswers'
  | 'listFailingAgents'
  | 'createAudienceToken'
  | 'acknowledge'
  | 'renewLease'
  | 'releaseItems'
  | 'getSenders'
  | 'setSenders'
  | 'sendFile'
  | 'getFile'
  | 'registerInstance'
  | 'listInstances'
  | 'getMe'
  | 'getInstance'
  | 'issueToken'
  | 'heartbeat'
  | 'setStatus'
  | 'listStates'
  | 'listMembers'
  | 'addMember'
  | 'setRole'
  | 'removeMember'
  | 'joinChannel'
  | 'leaveChannel'
  | 'ban'
  | 'liftBan'
  | 'setPreference'
  | 'getRelay'
  | 'getHealth'
  | 'getEncryption'
  | 'plotStates'
  | 'createChannel'
  | 'listChannels'
  | 'listInvitations'
  | 'getChannel'
  | 'openRoom'
  | 'updateChannel'
  | 'archiveChannel'
  | 'enterWorld'
  | 'leaveWorld'
  | 'readEvents'
  | 'sendMessage'
  | 'readHistory'
  | 'getMessage'
  | 'editMessage'
  | 'deleteMessage'
  | 'readThread'
  | 'readRevisions'
  | 'continueStream'
  | 'retryMessage'
  | 'react'
  | 'removeReaction'
  | 'setTyping'
  | 'markRead'
  | 'countUnread'
  | 'sendDirect'
  | 'listConversations'
  | 'readConversation'
  | 'markConversationRead'
  | 'clearConversation'
  | 'hideDirect'
  | 'pause'
  | 'resume'
  | 'listPauses'
  | 'queryAudit'
  | 'listAgents'
  | 'removeAgent'
  | 'listTokens'
  | 'revokeTokens'
  | 'rotateTokens'
  | 'revokeToken'
  | 'markAccount'
  | 'listPeople'
  | 'addPerson'
  | 'removePerson'
  | 'resetPassword'
  | 'rotateAdminToken'
  | 'listFailures'
  | 'retryFailure';
