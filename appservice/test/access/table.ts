// A request for every route, frame and tool, and who may make it. They run in this order, so what destroys comes late.
import type { Fields } from '../support/index.ts';
import type { Fixture } from './fixture.ts';

/** The status that each kind of request gives to those with a valid token who are not entitled to it. */
export const RULES = {
  anyone: { observer: 200, outsider: 200 },
  readers: { observer: 200, outsider: 404 },
  writers: { observer: 403, outsider: 404 },
  /** Those of the direct conversation, or of the inbox. */
  parties: { observer: 404, outsider: 404 },
  /** One instance, a moderator of the blackboard or the admin. */
  privileged: { observer: 403, outsider: 403 },
  matrixAccounts: { observer: 401, outsider: 401 },
} as const;

/** The routes and tools that refuse an audience token, as the socket does. For the rest it is an outsider's token. */
export const NEED_OWN_TOKEN = [
  ...['readInbox', 'watchItem', 'acknowledge', 'renewLease', 'releaseItems', 'readEvents'],
  ...['createAudienceToken', 'reportUsage', 'wait_for_inbox', 'settle_items', 'reply'],
  ...['addAgent', 'getSettings', 'changeSettings', 'reportSettings'],
  ...['getExposure', 'setExposure'],
  ...['createWebhook', 'listWebhooks'],
];

export interface Entry {
  rule: keyof typeof RULES;
  /** Who is entitled to it. By default the team's owner. */
  by?: 'peer' | 'spare' | 'admin' | 'person' | 'openId';
  /** Parameters of the path, where the fixture's ids of the same name will not do. */
  path?: Record<string, string>;
  query?: string;
  /** The body, the frame or the tool's arguments. */
  input?: Fields | string;
  /** The entitled caller's answer holds a secret, so a leak would show. */
  shows?: true;
  /** It is meant to show the admin what is private, as no reading route is. */
  showsAdmin?: true;
  /** It names what is someone else's, and is accepted without touching that. */
  inert?: true;
  /** What the entitled caller gets, if this fixture cannot give it success. */
  atBest?: number;
}

/** By a route's operation id, a frame's type or a tool's name. */
export type Table = Record<string, Entry | Entry[]>;

const shows = true;
const inert = true;
const content = 'plain words';
const admin = { rule: 'privileged', by: 'admin' } as const;

export function routeTable({ ids, more }: Fixture): Table {
  const { channel_id } = ids;
  const owner = { instance_id: 'owner' };
  const spare = { instance_id: 'spare' };
  const step = (number: number) => ({ step: String(number) });
  const items = { rule: 'anyone', by: 'peer', input: { item_ids: [more.item_id] }, inert } satisfies Entry;
  const conversation = { rule: 'anyone', path: { instance_id: 'peer' }, inert } as const;
  return {
    getMe: { rule: 'anyone' },
    getRelay: { rule: 'anyone' },
    getHealth: { rule: 'anyone' },
    listPeers: { rule: 'anyone' },
    listInstances: { rule: 'anyone' },
    getInstance: { rule: 'anyone', path: owner },
    listStates: { rule: 'anyone', path: owner },
    plotStates: { rule: 'anyone' },
    plotResonance: { rule: 'anyone' },
    registerInstance: {
      rule: 'privileged',
      input: { ...owner, instance_name: 'Owner', instance_type: 'agent' },
    },
    heartbeat: { rule: 'privileged', path: owner, input: { current_phase: 2 } },
    setStatus: { rule: 'privileged', path: owner, input: { status: 'busy' } },
    getSenders: { rule: 'privileged', path: owner },
    setSenders: { rule: 'privileged', path: owner, input: { senders: ['*'] } },

    listChannels: { rule: 'anyone', shows },
    listInvitations: { rule: 'anyone' },
    getChannel: [
      { rule: 'readers', shows },
      { rule: 'parties', path: { channel_id: ids.direct_channel_id } },
    ],
    listMembers: { rule: 'readers' },
    readHistory: [
      { rule: 'readers', shows },
      { rule: 'parties', path: { channel_id: ids.direct_channel_id }, shows },
    ],
    getMessage: [
      { rule: 'readers', shows },
      { rule: 'readers', path: { message_id: ids.left_behind }, shows },
      { rule: 'parties', path: { message_id: ids.direct_id }, shows },
    ],
    traceMessage: [{ rule: 'readers' }, { rule: 'parties', path: { message_id: ids.direct_id } }],
    readThread: { rule: 'readers', shows },
    readRevisions: { rule: 'readers', shows },
    getFile: { rule: 'readers', path: { message_id: ids.file_id }, shows },
    searchMessages: { rule: 'anyone', query: 'q=survey', shows },
    summarise: [{ rule: 'anyone' }, { rule: 'readers', query: `channel_id=${channel_id}&limit=50`, shows }],
    countUnread: { rule: 'anyone' },
    readEvents: { rule: 'anyone', query: `since=${more.feed_start}&limit=200`, shows },
    listPatterns: { rule: 'anyone', shows },
    exportPatterns: [
      { rule: 'anyone', shows },
      { rule: 'anyone', query: 'format=markdown', shows },
    ],
    exportMessages: [
      { rule: 'anyone', shows },
      { rule: 'readers', query: `format=jsonl&channel_id=${channel_id}`, shows },
      { rule: 'parties', query: `channel_id=${ids.direct_channel_id}`, shows },
    ],
    exportStates: [
      { rule: 'anyone', shows },
      { rule: 'readers', query: `channel_id=${channel_id}`, shows },
    ],
    exportReactions: [{ rule: 'anyone' }, { rule: 'readers', query: `channel_id=${channel_id}` }],
    exportVotes: [
      { rule: 'anyone', shows },
      { rule: 'readers', query: `channel_id=${channel_id}`, shows },
    ],
    getPattern: { rule: 'readers', shows },
    listRevisions: { rule: 'readers', shows },
    listUses: { rule: 'readers', path: { pattern_id: ids.promoted_id } },
    listActivity: { rule: 'anyone' },
    listMessagesOf: { rule: 'anyone', path: owner, shows },
    listTasks: { rule: 'anyone', shows },
    getTask: { rule: 'readers', shows },
    listCandidates: { rule: 'readers' },
    watchClaim: { rule: 'readers', path: step(1), query: 'claim_id=none' },
    listApprovals: { rule: 'anyone', shows },
    getApproval: { rule: 'readers', shows },
    listSchedules: { rule: 'anyone', shows },
    getSchedule: { rule: 'readers', shows },
    listPauses: { rule: 'anyone', shows },
    listConversations: { rule: 'anyone' },
    readConversation: { ...conversation, shows },
    markConversationRead: conversation,
    readInbox: { rule: 'anyone', by: 'peer', query: 'peek=true', shows },
    watchItem: { rule: 'anyone', by: 'peer', path: { item_id: more.item_id }, inert },
    listFailingAgents: { rule: 'anyone', shows },
    createAudienceToken: { rule: 'readers', input: { channel_id } },
    reportUsage: { rule: 'anyone', input: { model: 'plain', input_tokens: 1, output_tokens: 1 } },
    getUsage: { rule: 'anyone' },
    listUsage: { rule: 'anyone' },
    renewLease: items,
    releaseItems: items,
    acknowledge: items,

    sendMessage: [
      { rule: 'writers', input: { content } },
      { rule: 'parties', path: { channel_id: ids.direct_channel_id }, input: { content } },
    ],
    sendFile: { rule: 'writers', query: 'name=plain.json', input: '{}' },
    setTyping: { rule: 'writers' },
    markRead: { rule: 'readers' },
    setPreference: { rule: 'readers', input: { notification_preference: 'mentions' } },
    editMessage: [
      { rule: 'writers', input: { content } },
      { rule: 'writers', path: { message_id: ids.left_behind }, input: { content }, atBest: 403 },
    ],
    continueStream: { rule: 'writers', path: { message_id: ids.stream_id }, input: { text: content } },
    stopAnswers: { rule: 'writers', input: { channel_id, message_id: ids.stream_id } },
    retryMessage: { rule: 'writers' },
    react: { rule: 'writers', input: { reaction_type: 'insight' } },
    removeReaction: { rule: 'readers', path: { reaction_type: 'insight' } },
    proposePattern: [
      { rule: 'writers', input: { name: 'Plain', description: content, channel_id } },
      { rule: 'writers', input: { name: 'Revised', description: content, supersedes: ids.promoted_id } },
    ],
    takeBackVote: { rule: 'readers' },
    withdrawPattern: { rule: 'writers' },
    markPattern: { rule: 'writers', path: { pattern_id: ids.promoted_id }, input: { mark: 'misled' } },
    keepPattern: { rule: 'writers', path: { pattern_id: ids.promoted_id }, atBest: 409 },
    retirePattern: { rule: 'writers', path: { pattern_id: ids.promoted_id }, input: { reason: content } },
    askApproval: { rule: 'writers', input: { content, approvers: [more.person], channel_id } },
    createSchedule: { rule: 'writers', input: { channel_id, content, when: 'in 2 days' } },
    cancelSchedule: { rule: 'writers' },
    decideApproval: { rule: 'writers', by: 'person', input: { approve: true } },
    resume: { rule: 'writers', input: { channel_id, ...spare } },
    pause: [
      { rule: 'writers', input: { channel_id, ...spare } },
      { rule: 'privileged', by: 'person', input: spare },
    ],
    claimStep: { rule: 'writers', by: 'peer', input: { step: 2 } },
    reportProgress: { rule: 'writers', by: 'peer', path: step(2), input: { content } },
    releaseStep: { rule: 'writers', by: 'peer', path: step(2) },
    completeStep: [
      { rule: 'writers', by: 'peer', path: step(2), input: { result: content } },
      // The removed member had claimed this one, and its removal opened the step again.
      { rule: 'writers', by: 'peer', path: step(4), input: { result: content } },
    ],
    failStep: { rule: 'writers', by: 'peer', path: step(3), input: { reason: content } },
    reassignStep: { rule: 'writers', path: step(3), input: { instance_id: 'peer' } },
    askQuestion: { rule: 'writers', by: 'peer', path: step(3), input: { question: content } },
    retryStep: { rule: 'writers', path: step(3) },
    sendBack: { rule: 'writers', path: step(2), input: { reason: content } },
    addSteps: { rule: 'writers', input: { steps: [{ title: content }] } },
    // The fixture's task was asked for in no channel.
    addNote: { rule: 'writers', input: { message_id: ids.message_id }, atBest: 403 },
    cancelTask: { rule: 'writers' },
    createWebhook: { rule: 'writers', input: { name: 'Plain' } },
    listChannelWebhooks: { rule: 'readers' },
    listWebhooks: { rule: 'anyone' },
    revokeWebhook: { rule: 'writers' },
    updateChannel: { rule: 'writers', input: { description: content } },
    openRoom: { rule: 'readers' },
    joinChannel: { rule: 'readers' },
    setRole: { rule: 'writers', path: spare, input: { role: 'moderator' } },
    removeMember: { rule: 'writers', path: spare },
    ban: { rule: 'writers', input: spare },
    liftBan: { rule: 'writers', path: spare },
    addMember: { rule: 'writers', input: spare },
    deleteMessage: { rule: 'writers', path: { message_id: ids.left_behind } },
    hideDirect: { rule: 'parties', path: { instance_id: 'peer', message_id: ids.direct_id } },
    clearConversation: conversation,
    leaveChannel: { rule: 'readers', by: 'peer' },
    archiveChannel: { rule: 'writers' },

    createChannel: { rule: 'anyone', input: { channel_type: 'context', name: 'Plain' } },
    createTask: { rule: 'anyone', input: { description: content, agents: ['agent_reasoning'] } },
    sendDirect: { rule: 'anyone', input: { to_instance_id: 'agent_reasoning', content } },
    enterWorld: { rule: 'anyone', path: { world_id: 'plain' } },
    leaveWorld: { rule: 'anyone', path: { world_id: 'plain' } },
    reportSettings: { rule: 'anyone', input: { instructions: content, model: null, models: [] } },
    getSettings: { rule: 'privileged', path: owner },
    // No runner hosts the fixture's agents.
    changeSettings: { rule: 'privileged', by: 'person', path: owner, input: { model: null }, atBest: 404 },
    listExposed: { rule: 'anyone' },
    getExposure: { rule: 'privileged', path: owner },
    setExposure: { rule: 'privileged', path: owner, input: { exposed: true } },
    addAgent: { rule: 'privileged', by: 'person', input: { name: 'Plain' } },
    signIn: { rule: 'matrixAccounts', by: 'openId' },
    signOut: { rule: 'privileged', by: 'person' },

    queryAudit: admin,
    getEncryption: admin,
    getFederation: admin,
    // Success takes a second homeserver, which the federation stories have.
    linkChannel: { ...admin, input: { room: '#nowhere:localhost' }, atBest: 400 },
    unlinkChannel: { ...admin, atBest: 404 },
    setOutgoingWebhook: { ...admin, path: spare, input: { url: more.own_url } },
    listOutgoingWebhooks: { rule: 'anyone' },
    getOutgoingWebhook: { ...admin, path: spare },
    deleteOutgoingWebhook: { ...admin, path: spare },
    listAgents: admin,
    listFailures: admin,
    retryFailure: admin,
    listTokens: { ...admin, path: spare },
    issueToken: { ...admin, path: spare },
    revokeToken: { ...admin, path: { ...spare, token_id: more.spare_token_id } },
    rotateTokens: { ...admin, path: spare },
    revokeTokens: { ...admin, path: spare },
    exportData: { rule: 'privileged', path: owner, shows, showsAdmin: true },
    erase: { ...admin, path: spare },
    getErasure: { ...admin, path: spare },
    removeAgent: { ...admin, path: spare },
    listPeople: admin,
    addPerson: { ...admin, input: { name: 'passer' } },
    resetPassword: { ...admin, path: { user_id: 'passer' } },
    removePerson: { ...admin, path: { user_id: 'passer' } },
    rotateAdminToken: { ...admin, input: { token: more.next_admin_token } },
  };
}

export function frameTable({ ids: { channel_id, stream_id } }: Fixture): Table {
  return {
    heartbeat: { rule: 'anyone' },
    unsubscribe: { rule: 'anyone', input: { channel_ids: [channel_id] }, inert },
    subscribe: { rule: 'readers', input: { channel_ids: [channel_id] } },
    send_message: { rule: 'writers', input: { channel_id, content } },
    stream: { rule: 'writers', input: { message_id: stream_id, text: content } },
    typing: { rule: 'writers', input: { channel_id } },
  };
}

export function toolTable({ ids, more }: Fixture): Table {
  const { channel_id, message_id, task_id } = ids;
  const work = (action: string) => ({ task_id, action, step: 1, content });
  return {
    look_around: [
      { rule: 'anyone', shows },
      { rule: 'anyone', input: { at: 'members' } },
      { rule: 'readers', input: { channel_id } },
    ],
    catch_up: [
      { rule: 'anyone' },
      { rule: 'readers', input: { channel_id: ids.channel_id, limit: 12 }, shows },
    ],
    read_messages: [
      { rule: 'readers', input: { channel_id }, shows },
      { rule: 'readers', input: { message_id }, shows },
      { rule: 'readers', input: { thread_of: message_id }, shows },
      { rule: 'anyone', input: { with: 'peer' }, shows },
    ],
    read_file: { rule: 'readers', input: { message_id: ids.file_id }, shows },
    send_file: [
      { rule: 'writers', input: { channel_id, name: 'plain.txt', content } },
      { rule: 'writers', input: { reply_to: message_id, name: 'plain.txt', content } },
    ],
    search_messages: { rule: 'anyone', input: { q: 'survey' }, shows },
    read_patterns: [
      { rule: 'anyone', shows },
      { rule: 'readers', input: { pattern_id: ids.pattern_id }, shows },
    ],
    read_tasks: [
      { rule: 'anyone', shows },
      { rule: 'readers', input: { task_id }, shows },
    ],
    wait_for_inbox: { rule: 'anyone', by: 'peer', input: { wait: 0 }, shows },
    settle_items: {
      rule: 'anyone',
      by: 'peer',
      input: { item_ids: [more.item_id], action: 'release' },
      inert,
    },
    reply: { rule: 'parties', by: 'peer', input: { item_id: more.direct_item_id, content } },
    send_message: [
      { rule: 'writers', input: { channel_id, content } },
      { rule: 'writers', input: { reply_to: message_id, content } },
    ],
    react: { rule: 'writers', input: { message_id, reaction_type: 'question' } },
    propose_pattern: { rule: 'writers', input: { name: 'By tool', description: content, channel_id } },
    mark_pattern: { rule: 'writers', input: { pattern_id: ids.promoted_id, mark: 'misled' } },
    ask_approval: { rule: 'writers', input: { content, approvers: [more.person], channel_id } },
    schedule: [
      { rule: 'writers', input: { channel_id, content, when: 'in 2 days' } },
      { rule: 'anyone', shows },
      { rule: 'writers', input: { cancel: ids.other_schedule_id } },
    ],
    update_task: [
      ...['claim', 'progress', 'release', 'fail'].map((action): Entry => ({
        rule: 'writers',
        by: 'peer',
        input: work(action),
      })),
      { rule: 'writers', input: { ...work('reassign'), assignee: 'peer' } },
      { rule: 'writers', by: 'peer', input: work('complete') },
    ],
    join_channel: { rule: 'readers', input: { channel_id } },
    create_task: { rule: 'anyone', input: { description: content, agents: ['agent_reasoning'] } },
  };
}
