import { useContext, useState } from 'preact/hooks';
import { plainText } from '../../src/domain/markdown.ts';
import type { MessageView } from '../../src/domain/schemas/views.ts';
import { firstLine, Found, Markdown, Text } from '../ui/text.tsx';

type Said = Pick<MessageView, 'content' | 'metadata'>;

/** A search shows only a part of a text that is longer than this. */
const EXCERPT_LENGTH = 400;
const CONTEXT_BEFORE = 80;

const isPlain = ({ metadata }: Said): boolean => metadata.plain_text === true;

export const summaryOf = (said: Said): string =>
  (isPlain(said) ? said.content : firstLine(said.content)).slice(0, EXCERPT_LENGTH);

/** Markdown, unless a Matrix client sent the text without formatting. */
export const Wording = ({ said }: { said: Said }) =>
  isPlain(said) ? (
    <p class="verbatim" dir="auto">
      <Text of={said.content} />
    </p>
  ) : (
    <Markdown source={said.content} />
  );

function excerptOf(said: Said, found: RegExp): string {
  const text = isPlain(said) ? said.content : plainText(said.content);
  const from = Math.max(0, text.search(found) - CONTEXT_BEFORE);
  const to = from + EXCERPT_LENGTH;
  return `${from > 0 ? '…' : ''}${text.slice(from, to)}${to < text.length ? '…' : ''}`.replace(
    /\p{Surrogate}/gu,
    '',
  );
}

export function Body({ message }: { message: MessageView }) {
  const found = useContext(Found);
  const [isWhole, setWhole] = useState(false);
  const { content, attachment, metadata } = message;
  const proposal = metadata.pattern_proposal;
  const isLong = found !== null && content.length > EXCERPT_LENGTH;
  return (
    <>
      {isLong && !isWhole ? (
        <p dir="auto">
          <Text of={excerptOf(message, found)} />
        </p>
      ) : (
        content !== attachment?.name && <Wording said={message} />
      )}
      {isLong && (
        <button
          class="plain"
          aria-expanded={isWhole}
          onClick={() => {
            setWhole(!isWhole);
          }}
        >
          {isWhole ? 'Show less' : 'Show all of it'}
        </button>
      )}
      {proposal && (
        <div class="inset stack tight">
          {!plainText(content).includes(proposal.name) && (
            <strong dir="auto">
              <Text of={proposal.name} />
            </strong>
          )}
          <Markdown source={proposal.description} />
        </div>
      )}
    </>
  );
}
