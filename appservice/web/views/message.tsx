import { toolsUsed } from '../../src/domain/answers.ts';
import { reactionLabel } from '../../src/domain/reactions.ts';
import type { MessageView } from '../../src/domain/schemas/views.ts';
import { MARK_REACTION } from '../../src/features/recall/used.ts';
import { useCommons } from '../data/commons.ts';
import { moment } from '../ui/format.ts';
import { Avatar, Name, Reported } from '../ui/parts.tsx';
import { firstLine, Markdown } from '../ui/text.tsx';
import { PatternsUsed } from './pattern-use.tsx';

export function Message({ message, parent }: { message: MessageView; parent: MessageView | undefined }) {
  const { labelOf } = useCommons();
  const { sender_id, created_at, attachment, metadata } = message;
  // The marks of a pattern have buttons of their own.
  const reactions = message.reactions.filter(
    ({ reaction_type }) => !metadata.patterns_used || !MARK_REACTION.test(reaction_type),
  );
  const tools = toolsUsed(metadata);
  return (
    <li class="message">
      <Avatar id={sender_id} />
      <div class="stack tight">
        <div class="row">
          <h3>
            <Name id={sender_id} />
          </h3>
          <span class="quiet">
            <time dateTime={created_at}>{moment(created_at)}</time>
            {message.edited_at !== null && ' · edited'}
            {message.stream === 'open' && ' · still writing'}
            {message.stream === 'abandoned' && (metadata.stopped_by ? ' · stopped' : ' · broken off')}
            {message.delivery === 'failed' && ' · not delivered'}
          </span>
          <Reported
            phase={metadata.consciousness_state?.phase}
            uncertainty={metadata.consciousness_state?.uncertainty_level}
          />
        </div>
        {message.parent_message_id !== null && (
          <p class="reply quiet">
            In reply to{' '}
            {parent ? (
              <>
                <Name id={parent.sender_id} />: <bdi>{firstLine(parent.content)}</bdi>
              </>
            ) : (
              'an earlier message'
            )}
          </p>
        )}
        <Markdown source={message.content} />
        {tools.length > 0 && (
          <p class="quiet">
            Used <bdi>{tools.join(', ')}</bdi>
          </p>
        )}
        <PatternsUsed message={message} />
        {attachment && (
          <p class="quiet">
            File: <bdi>{attachment.name}</bdi>
          </p>
        )}
        {reactions.length > 0 && (
          <div class="row">
            {reactions.map(({ reaction_type, count, reacted_by }) => (
              <span key={reaction_type} class="chip" title={reacted_by.map((id) => labelOf(id)).join(', ')}>
                {reactionLabel(reaction_type)} {count}
              </span>
            ))}
          </div>
        )}
      </div>
    </li>
  );
}
