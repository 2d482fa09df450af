import type { ComponentChildren } from 'preact';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import type { Resource } from '../../data/resource.ts';
import { Message } from '../../message/message.tsx';
import { Action } from '../../ui/parts.tsx';
import { type Aside, AsideNote } from './asides.tsx';
import type { useScrolling } from './scrolling.ts';
import { type Timeline, withEarlier, withLater } from './timeline.ts';

interface Props {
  from: Resource<Timeline>;
  messages: MessageView[];
  scrolling: ReturnType<typeof useScrolling>;
  asides?: Aside[];
  markedId?: string;
  offersLater?: boolean;
  actionsFor?: (message: MessageView) => ComponentChildren;
}

export function Transcript({
  from,
  messages,
  scrolling,
  asides = [],
  markedId,
  offersLater = false,
  actionsFor,
}: Props) {
  const byId = new Map(messages.map((message) => [message.message_id, message]));
  return (
    <div
      class="transcript"
      ref={scrolling.box}
      role="group"
      aria-label="Messages"
      tabIndex={0}
      onScroll={scrolling.onScroll}
    >
      <div>
        {from.data.value?.after === undefined ? (
          <p class="boundary quiet">
            {from.data.value?.items.length
              ? 'This is the start of the channel.'
              : 'Nothing has been said here yet.'}
          </p>
        ) : (
          <div class="boundary">
            <Action run={() => from.change(withEarlier)}>Load earlier</Action>
          </div>
        )}
        <ol>
          {messages.map((message) => (
            <li
              key={message.message_id}
              data-id={message.message_id}
              aria-current={message.message_id === markedId ? 'location' : undefined}
            >
              <Message message={message} parent={byId.get(message.parent_message_id ?? '')}>
                {actionsFor?.(message)}
              </Message>
              {asides
                .filter(({ about }) => about === message.event_id)
                .map((aside) => (
                  <AsideNote key={aside.id} {...aside} />
                ))}
            </li>
          ))}
        </ol>
        {offersLater && (
          <div class="boundary">
            <Action run={() => from.change(withLater)}>Load later</Action>
          </div>
        )}
      </div>
    </div>
  );
}
