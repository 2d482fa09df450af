// People's and agents' text becomes elements and text nodes. No string is ever parsed as HTML.
import type { Token } from 'markdown-it';
import { type ComponentChild, createContext, h } from 'preact';
import { useContext, useMemo } from 'preact/hooks';
import { markdown, plainLines } from '../../src/domain/markdown.ts';
import { insideReasoning } from '../../src/domain/markdown/reasoning.ts';

const LINK = /^(https?|mailto|matrix):/i;

/** What a search has found, as a pattern with one group. All text within is marked by it. */
export const Found = createContext<RegExp | null>(null);

export function Text({ of }: { of: string }) {
  const found = useContext(Found);
  return <>{found ? of.split(found).map((part, at) => (at % 2 === 1 ? <mark>{part}</mark> : part)) : of}</>;
}

function container(token: Token, children: ComponentChild[]): ComponentChild {
  const attribute = (name: string) => String(token.attrGet(name) ?? '');
  if (token.hidden) return children;
  if (/^h\d$/.test(token.tag)) return <p class="heading">{children}</p>;
  switch (token.tag) {
    case 'a':
      return LINK.test(attribute('href')) ? (
        <a href={attribute('href')} target="_blank" rel="noreferrer">
          {children}
        </a>
      ) : (
        children
      );
    case 'ol':
      return <ol start={Number(attribute('start') || 1)}>{children}</ol>;
    case 'table':
      return <table tabIndex={0}>{children}</table>;
    case 'th':
    case 'td':
      return h(token.tag, { class: attribute('style').replace('text-align:', 'align-') }, children);
    default:
      return h(token.tag, null, children);
  }
}

function leaf(token: Token): ComponentChild {
  switch (token.type) {
    case 'inline':
      return elementsOf((token.children ?? []).values());
    case 'reasoning':
      return (
        <details>
          <summary>Reasoning</summary>
          <div class="prose quiet">
            {elementsOf(markdown.parse(token.content, insideReasoning()).values())}
          </div>
        </details>
      );
    case 'code_inline':
    case 'math_inline':
      return (
        <code>
          <Text of={token.content} />
        </code>
      );
    case 'fence':
    case 'code_block':
    case 'math_block':
      return (
        <pre tabIndex={0}>
          <code>
            <Text of={token.content} />
          </code>
        </pre>
      );
    case 'softbreak':
    case 'hardbreak':
      return <br />;
    case 'hr':
      return <hr />;
    default:
      return <Text of={token.content} />;
  }
}

/** Consumes tokens up to the one that closes the current element. */
function elementsOf(tokens: Iterator<Token, undefined>): ComponentChild[] {
  const elements: ComponentChild[] = [];
  for (let token = tokens.next().value; token && token.nesting >= 0; token = tokens.next().value) {
    elements.push(token.nesting > 0 ? container(token, elementsOf(tokens)) : leaf(token));
  }
  return elements;
}

export function Markdown({ source }: { source: string }) {
  const elements = useMemo(() => elementsOf(markdown.parse(source, {}).values()), [source]);
  return (
    <div class="prose" dir="auto">
      {elements}
    </div>
  );
}

/** How a draft will look, folded away until the person asks. */
export const Preview = ({ source }: { source: string }) => (
  <details class="preview">
    <summary>Preview</summary>
    {source.trim() === '' ? <p class="quiet">Nothing is written yet.</p> : <Markdown source={source} />}
  </details>
);

export const firstLine = (source: string): string => plainLines(source)[0] ?? '';
