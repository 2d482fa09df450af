// The one way in which a message is shown, in every view.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { toolsUsed } from '../../src/domain/answers.ts';
import { reactionLabel } from '../../src/domain/reactions.ts';
import type { MessageView } from '../../src/domain/schemas/views.ts';
import { MARK_REACTION } from '../../src/features/recall/used.ts';
import { useCommons, useResource } from '../data/commons.ts';
import * as sources from '../data/messages.ts';
import { clock, moment } from '../ui/format.ts';
import { Icon } from '../ui/icons.tsx';
import { Avatar, Loaded, Name, Reported } from '../ui/parts.tsx';
import { linkToMessage } from '../ui/place.ts';
import { PatternsUsed } from '../views/library/pattern-use.tsx';
import { Body, summaryOf } from './body.tsx';
import { Attachment } from './file.tsx';
import { Approval, asksApproval, Proposal } from './outcome.tsx';
import { Trace } from './trace.tsx';
import { Versions } from './versions.tsx';

interface Props {
  message: MessageView;
  /** The message that it replies to, if the view has that at hand. */
  parent?: MessageView;
  /** Names its channel, for a view that shows messages from several. */
  inChannel?: boolean;
  /** Buttons for what the person can do with it in this view. They are among its options. */
  children?: ComponentChildren;
}

/** One line of the message that another replies to. */
export function Quotation({ id, known }: { id: string; known?: MessageView }) {
  const lookup = useResource(known ? null : sources.message(id));
  const parent = known ?? lookup?.data.value;
  const unknown = lookup?.gone.value ? 'a deleted or hidden message' : 'an earlier message';
  return (
    <p class="reply quiet">
      In reply to{' '}
      {parent ? (
        <>
          <Name id={parent.sender_id} />: <bdi>{summaryOf(parent)}</bdi>
        </>
      ) : (
        unknown
      )}
    </p>
  );
}

function Condition({ message: { stream, delivery, metadata } }: Props) {
  if (delivery === 'failed') return <span class="chip bad">not delivered</span>;
  if (stream === 'open') return <span class="chip accent">still writing…</span>;
  if (stream !== 'abandoned') return null;
  return <span class="chip warm">{metadata.stopped_by ? 'stopped' : 'broken off'} before its end</span>;
}

function Reactions({ message }: Props) {
  const { labelOf } = useCommons();
  // The marks of a pattern and the answers to an approval have buttons of their own.
  const shown = message.reactions
    .filter(({ reaction_type }) => !message.metadata.patterns_used || !MARK_REACTION.test(reaction_type))
    .filter(({ reaction_type }) => !asksApproval(message) || !/^[✅❌]/u.test(reaction_type))
    .sort((a, b) => a.reaction_type.localeCompare(b.reaction_type));
  return shown.length === 0 ? null : (
    <div class="row">
      {shown.map(({ reaction_type, count, reacted_by }) => (
        <span key={reaction_type} class="chip" title={reacted_by.map((id) => labelOf(id)).join(', ')}>
          {reactionLabel(reaction_type)} {count}
        </span>
      ))}
    </div>
  );
}

export function Message({ message, parent, inChannel = false, children }: Props) {
  const { channelName } = useCommons();
  const { message_id, channel_id, sender_id, parent_message_id, created_at, attachment, metadata } = message;
  const tools = toolsUsed(metadata);
  const [isOpen, setOpen] = useState(false);
  return (
    <article class="message">
      <Avatar id={sender_id} />
      <div class="row byline">
        <strong>
          <Name id={sender_id} />
        </strong>
        <time class="quiet" dateTime={created_at} title={moment(created_at)}>
          {clock(created_at)}
        </time>
        <Reported
          phase={metadata.consciousness_state?.phase}
          uncertainty={metadata.consciousness_state?.uncertainty_level}
        />
        <Condition message={message} />
      </div>
      <button
        class="plain options"
        aria-expanded={isOpen}
        onClick={() => {
          setOpen(!isOpen);
        }}
      >
        <Icon name="options" label="Trace and options" />
      </button>
      <div class="stack content">
        {parent_message_id !== null && <Quotation id={parent_message_id} known={parent} />}
        <Body message={message} />
        {attachment && <Attachment messageId={message_id} file={attachment} />}
        {message.pattern_id !== null && <Proposal id={message.pattern_id} />}
        {asksApproval(message) && <Approval id={message_id} />}
        {tools.length > 0 && (
          <p class="quiet">
            Used <bdi>{tools.join(', ')}</bdi>
          </p>
        )}
        <PatternsUsed message={message} />
        <Reactions message={message} />
        {/* A request is edited to the same text when it is decided. */}
        {message.edited_at !== null && !asksApproval(message) && <Versions message={message} />}
        {inChannel && (
          <a class="button plain" href={linkToMessage(message_id, channel_id)}>
            <span>
              Open in <bdi>{channelName(channel_id)}</bdi>
            </span>
          </a>
        )}
        {isOpen && <Trace id={message_id} />}
        {isOpen && (
          <div class="row">
            {children}
            {parent_message_id !== null && (
              <a class="button" href={linkToMessage(parent_message_id, channel_id)}>
                Show what it answers
              </a>
            )}
            {!inChannel && (
              <a class="button" href={linkToMessage(message_id, channel_id)}>
                Link to it
              </a>
            )}
          </div>
        )}
      </div>
    </article>
  );
}

export const MessageById = ({ id, inChannel }: { id: string; inChannel?: boolean }) => (
  <Loaded from={useResource(sources.message(id))} gone="This message was deleted, or you cannot read it.">
    {(message) => <Message message={message} inChannel={inChannel} />}
  </Loaded>
);
