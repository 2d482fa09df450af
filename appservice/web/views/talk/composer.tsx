// A person writes as themselves: the page sends their own event to Matrix, and it comes back through the feed.
import type { RefObject } from 'preact';
import { useState } from 'preact/hooks';
import { LIMITS } from '../../../src/domain/limits.ts';
import { hasMarkup, markdown } from '../../../src/domain/markdown.ts';
import type { ChannelView, MessageView } from '../../../src/domain/schemas/views.ts';
import { useCommons } from '../../data/commons.ts';
import { Quotation } from '../../message/message.tsx';
import type { TextContent } from '../../session/session.ts';
import { useAttempt } from '../../ui/attempt.ts';
import { type Draft, useDraft } from '../../ui/draft.ts';
import { Action, Problem } from '../../ui/parts.tsx';
import { Markdown } from '../../ui/text.tsx';
import { BEGUN_MENTION, Mentions } from './mentions.tsx';

/** What an event needs besides its content. */
const ENVELOPE_BYTES = 2_000;

export const useMessageDraft = ({ channel_id }: ChannelView) =>
  useDraft(`message ${channel_id}`, { text: '', replyTo: '' });

/** Why this person cannot write in a channel, or null if they can. */
export function whyNoWriting({
  archived_at,
  role,
  channel_type,
  encrypted,
  room_id,
}: ChannelView): string | null {
  if (archived_at !== null) return 'This channel is archived, so it can only be read.';
  if (role === null) return 'You have not joined this channel.';
  if (role === 'observer') return 'You are an observer here, so you can only read.';
  if (channel_type === 'broadcast' && role === 'member') return 'Only moderators write in this channel.';
  // The page has no keys, so the homeserver could read what it sent.
  if (encrypted) return 'This channel is end-to-end encrypted, so write in it with your Matrix client.';
  return room_id === null ? 'This channel has not reached Matrix yet.' : null;
}

export function contentOf(body: string): TextContent {
  const plain = { msgtype: 'm.text', body } as const;
  const fits = (content: TextContent) =>
    new Blob([JSON.stringify(content)]).size <= LIMITS.eventBytes - ENVELOPE_BYTES;
  if (!fits(plain)) throw new Error('This is too long for one message. Send it in parts.');
  if (!hasMarkup(body)) return plain;
  const formatted = {
    ...plain,
    format: 'org.matrix.custom.html',
    formatted_body: markdown.render(body),
  } as const;
  return fits(formatted) ? formatted : plain;
}

/** An agent's task has no room until a person opens it. */
export function JoinButton({
  channel: { channel_id, room_id, name },
}: {
  channel: Pick<ChannelView, 'channel_id' | 'room_id' | 'name'>;
}) {
  const { api, session } = useCommons();
  const { join } = session.matrix;
  if (!join && room_id !== null) return <p class="quiet">Join it in your Matrix client.</p>;
  async function enter() {
    const path = `channels/${encodeURIComponent(channel_id)}/room`;
    const opened = await api.send<Pick<ChannelView, 'room_id'>>('POST', path, {});
    if (opened.room_id === null) throw new Error('It has not reached Matrix yet. Try again shortly.');
    await join?.(opened.room_id);
  }
  return (
    <Action class="primary" run={enter}>
      {join ? 'Join' : 'Get an invitation to'} <bdi>{name}</bdi>
    </Action>
  );
}

interface Props {
  channel: ChannelView;
  draft: Draft<{ text: string; replyTo: string }>;
  field: RefObject<HTMLTextAreaElement | null>;
  onSent: () => void;
}

export function Composer({ channel, draft, field, onSent }: Props) {
  const { api, session } = useCommons();
  const { busy, failure, run } = useAttempt();
  const [previews, setPreviews] = useState(false);
  const { text, replyTo } = draft.value;
  const refusal = whyNoWriting(channel);
  const begun = BEGUN_MENTION.exec(text);

  async function relationTo(id: string): Promise<Partial<TextContent>> {
    const parent = await api.get<MessageView>(`messages/${encodeURIComponent(id)}`).catch(() => null);
    if (parent?.delivery === 'digested') return { 'org.consciousness_commons.reply_to': id };
    if (!parent?.event_id)
      throw new Error(
        'The message that you reply to cannot be found in Matrix. Try again, or cancel the reply.',
      );
    return { 'm.relates_to': { 'm.in_reply_to': { event_id: parent.event_id } } };
  }
  async function send() {
    const { key } = draft;
    const content = { ...contentOf(text.trim()), ...(replyTo && (await relationTo(replyTo))) };
    await session.matrix.say(channel.room_id ?? '', content, key);
    // What was typed while this was on its way stays.
    const now = draft.value.text;
    draft.set({ text: now.startsWith(text) ? now.slice(text.length) : now, replyTo: '' });
    setPreviews(false);
    onSent();
  }
  const submit = (event: Event) => {
    event.preventDefault();
    if (text.trim() !== '' && refusal === null) run(send);
  };

  return (
    <form class="composer stack tight" onSubmit={submit}>
      {refusal !== null && (
        <div class="row spread">
          <p class="quiet">{refusal}</p>
          {channel.role === null && channel.archived_at === null && <JoinButton channel={channel} />}
        </div>
      )}
      {replyTo !== '' && (
        <div class="line">
          <Quotation id={replyTo} />
          <button
            type="button"
            class="plain"
            onClick={() => {
              draft.set({ replyTo: '' });
            }}
          >
            Cancel the reply
          </button>
        </div>
      )}
      {previews && hasMarkup(text) && (
        <div class="inset">
          <Markdown source={text} />
        </div>
      )}
      <Problem message={failure} />
      {begun && (
        <Mentions
          channelId={channel.channel_id}
          typed={begun[1] ?? ''}
          choose={(mention) => {
            draft.set({ text: `${text.slice(0, begun.index)}${mention} ` });
            field.current?.focus();
          }}
        />
      )}
      {(refusal === null || text !== '') && (
        <div class="line">
          <textarea
            {...draft.field('text')}
            ref={field}
            rows={Math.min(text.split('\n').length, 6)}
            dir="auto"
            aria-label="Your message"
            placeholder="Write, or ask an @agent"
            onKeyDown={(event) => {
              // On a touch screen, Enter is the only way to start a line.
              const sends =
                event.key === 'Enter' &&
                !event.shiftKey &&
                !event.isComposing &&
                !matchMedia('(pointer: coarse)').matches;
              if (sends) submit(event);
            }}
          />
          {hasMarkup(text) && (
            <button
              type="button"
              class="plain"
              aria-pressed={previews}
              onClick={() => {
                setPreviews(!previews);
              }}
            >
              Preview
            </button>
          )}
          <button
            class="primary"
            aria-busy={busy}
            aria-disabled={busy || refusal !== null || text.trim() === ''}
          >
            Send
          </button>
        </div>
      )}
    </form>
  );
}
