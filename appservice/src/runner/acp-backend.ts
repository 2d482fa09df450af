// An agent that is a coding assistant. Each conversation has a process of its own, so none knows of another.
import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type * as acp from '@agentclientprotocol/sdk/unstable';
import { LRUCache } from 'lru-cache';
import { FinalError } from '../../client/index.ts';
import { said } from '../../client/prompt.ts';
import { isBlank } from '../../client/text.ts';
import { onAbort } from '../../client/timing.ts';
import { AcpSession, type OnPermission } from './acp-session.ts';
import { approvalsFor, WHY_NOT } from './approvals.ts';
import { type Attachment, Attachments, describeFiles, notesOn, withoutImages } from './attachments.ts';
import { type Backend, type Context, isStep, needsAnswer, noteIfSlow, type Plan } from './context.ts';
import {
  type Conversation,
  conversationOf,
  fingerprint,
  instructionsOf,
  newestWithin,
  questionOf,
  transcriptOf,
} from './conversation.ts';
import { folderOf } from './secrets.ts';

/** Of the conversation, and as much again of its files. */
const ROOM = 100_000;
const IDLE_MS = 15 * 60_000;

const ENDINGS: Partial<Record<acp.StopReason, string>> = {
  max_tokens: 'The answer was cut off here, at the most that the assistant may write.',
  max_turn_requests: 'The assistant stopped here, after as many steps as it may take.',
  refusal: 'The assistant declined to go on.',
};

type Calls = Map<string, acp.ToolCallUpdate>;

/** An update holds only what has changed. */
function merge(calls: Calls, update: acp.ToolCallUpdate): acp.ToolCallUpdate {
  const changed = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
  const call = {
    ...calls.get(update.toolCallId),
    ...Object.fromEntries(changed),
    toolCallId: update.toolCallId,
  };
  calls.set(call.toolCallId, call);
  return call;
}

/** An approval is for one use, so the assistant is never told to allow something always. */
function permissionsFor(context: Context, calls: Calls, denials: Map<string, string>): OnPermission {
  const approve = approvalsFor(context);
  return async ({ toolCall, options }) => {
    const { title, rawInput, content, toolCallId } = merge(calls, toolCall);
    const details = rawInput && Object.keys(rawInput).length > 0 ? rawInput : content;
    const decision = await approve(title ?? 'a tool', details ? JSON.stringify(details, null, 2) : '').catch(
      () => 'refused' as const,
    );
    if (decision !== 'approved') denials.set(toolCallId, WHY_NOT[decision]);
    const option = options.find(
      ({ kind }) => kind === (decision === 'approved' ? 'allow_once' : 'reject_once'),
    );
    return {
      outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' },
    };
  };
}

export class AcpBackend implements Backend {
  readonly #attachments = new Attachments();
  /** The sessions that no turn is using, by conversation. */
  readonly #idle: LRUCache<string, AcpSession>;
  #scratch: Promise<string> | undefined;

  constructor({ settings }: Plan) {
    this.#idle = new LRUCache({
      max: settings.concurrency,
      ttl: IDLE_MS,
      ttlAutopurge: true,
      dispose(session, _key, reason) {
        if (reason !== 'delete') void session.close();
      },
    });
  }

  async close(): Promise<void> {
    const sessions = [...this.#idle.values()];
    this.#idle.clear();
    await Promise.all(sessions.map((session) => session.close()));
    if (this.#scratch) await rm(await this.#scratch, { recursive: true, force: true });
  }

  /** With no folder in the config it gets an empty one for each channel, and not the one that holds our secrets. */
  async #folderFor({ plan, host, item }: Context): Promise<string> {
    if (plan.settings.cwd !== null) {
      const folder = folderOf(plan.settings, host);
      if (!existsSync(folder)) throw new FinalError(`Its folder, ${plan.settings.cwd}, does not exist.`);
      return folder;
    }
    this.#scratch ??= mkdtemp(join(tmpdir(), 'commons-assistant-'));
    const folder = join(await this.#scratch, hash('sha256', item.channel_id).slice(0, 16));
    await mkdir(folder, { recursive: true });
    return folder;
  }

  /** A session cannot forget, so one that has seen a message which is now deleted or edited is replaced. */
  async #sessionFor(context: Context, key: string, { messages }: Conversation): Promise<AcpSession> {
    const [audience, folder] = await Promise.all([context.audience(), this.#folderFor(context)]);
    const kept = this.#idle.get(key);
    this.#idle.delete(key);
    const present = new Set(messages.map(fingerprint));
    if (kept?.isOpen && kept.audience.token === audience.token && kept.seen.isSubsetOf(present)) return kept;
    void kept?.close();
    return new AcpSession(context.host, context.plan, audience, folder);
  }

  async #promptFor(context: Context, session: AcpSession, { messages }: Conversation) {
    const { me, item } = context;
    const isNew = session.seen.size === 0;
    const unseen = messages.filter(
      (one) => !session.seen.has(fingerprint(one)) && (isNew || one.sender_id !== me.instance_id),
    );
    const all = await this.#attachments.read(context, unseen);
    const files: Attachment[] = session.takesImages
      ? all
      : withoutImages(all, 'this assistant cannot see images');
    const earlier = unseen.map((one) => this.#attachments.withSpeech(one));
    const parts = [
      isNew && instructionsOf(context),
      transcriptOf(newestWithin(earlier, ROOM, (one) => said(one).length)),
      describeFiles(files, ROOM),
      questionOf(item),
    ];
    for (const one of [...messages, item.message]) session.seen.add(fingerprint(one));
    const images = files.flatMap((file): acp.ContentBlock[] =>
      file.kind === 'image'
        ? [{ type: 'image', mimeType: file.mediaType, data: file.data.toString('base64') }]
        : [],
    );
    const text: acp.ContentBlock = { type: 'text', text: parts.filter(Boolean).join('\n\n') };
    return { blocks: [...images, text], notes: notesOn(files, ROOM) };
  }

  async *handle(context: Context): AsyncGenerator<string> {
    const { item, work, plan, meter } = context;
    meter.assertNotSpent(plan);
    const conversation = await conversationOf(context, { comparable: true });
    // A session is given its instructions once, so one with earlier instructions is not used again.
    const key = JSON.stringify([conversation.key, plan.settings.instructions]);
    const session = await this.#sessionFor(context, key, conversation);
    const detach = onAbort(work.signal, () => void session.close());
    const slow = noteIfSlow(context, 'The assistant');
    const calls: Calls = new Map();
    const denials = new Map<string, string>();
    const decide = permissionsFor(context, calls, denials);
    session.onPermission = (request) => {
      clearTimeout(slow);
      return decide(request);
    };
    const used = new Set<string>();
    let isSound = false;
    try {
      const active = await session.ready();
      const { blocks, notes } = await this.#promptFor(context, session, conversation);
      // Its failure also comes from `nextUpdate`.
      active.prompt(blocks).catch(() => undefined);
      let gap = notes.map((note) => `_${note}_\n\n`).join('');
      let hasWritten = false;
      for (;;) {
        const next = await active.nextUpdate();
        if (next.kind === 'stop') {
          const { usage } = next.response;
          const { inputTokens: input_tokens = 0, outputTokens: output_tokens = 0 } = usage ?? {};
          if (usage) await meter.add(context, { model: session.name, input_tokens, output_tokens });
          else if (plan.settings.tokens_per_day !== null)
            context.host.log.warn('the assistant reports no tokens, so tokens_per_day cannot stop it');
          // Many assistants end their turn without a word when they are refused.
          const [denial] = denials.values();
          const isMute = !hasWritten || gap !== '';
          const ending =
            ENDINGS[next.stopReason] ?? (isMute && denial ? `I have stopped, since ${denial}.` : undefined);
          if (ending) yield `${hasWritten ? '\n\n' : gap}_${ending}_`;
          else if (!hasWritten && used.size > 0)
            yield `${gap}_The assistant has finished, and wrote nothing._`;
          else if (!hasWritten && needsAnswer(item)) throw new FinalError('The assistant gave no answer.');
          isSound = true;
          return;
        }
        const { update } = next;
        if (/^(agent_|tool_call|plan)/.test(update.sessionUpdate)) clearTimeout(slow);
        if (update.sessionUpdate === 'tool_call' || update.sessionUpdate === 'tool_call_update') {
          const { toolCallId, status, name, title } = merge(calls, update);
          if (hasWritten) gap = '\n\n';
          if ((status === 'completed' || status === 'failed') && !denials.has(toolCallId))
            work.annotate({
              tools_used: [...used.add((name ?? title ?? 'a tool').slice(0, 80).toWellFormed())].slice(0, 50),
            });
        } else if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text') {
          if ((!hasWritten || gap !== '') && isBlank(update.content.text)) continue;
          yield gap + update.content.text;
          [gap, hasWritten] = ['', true];
        }
      }
    } catch (error) {
      work.signal.throwIfAborted();
      const failure = await session.explain(error);
      // Another attempt would do again whatever its tools have done.
      throw used.size > 0 ? new FinalError(failure.message) : failure;
    } finally {
      detach();
      clearTimeout(slow);
      session.onPermission = undefined;
      if (isSound && !isStep(item)) this.#idle.set(key, session);
      else await session.close();
    }
  }
}
