import { useState } from 'preact/hooks';

/** Browsers offer the clipboard only over HTTPS and on loopback, and a widget may be denied it. */
export function Copyable({ label, text }: { label: string; text: string }) {
  const [outcome, setOutcome] = useState({ text: '', words: '' });
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome({ text, words: 'Copied.' });
    } catch {
      setOutcome({ text, words: 'Your browser does not allow that here. Select the text and copy it.' });
    }
  }
  return (
    <div class="stack tight">
      <label>
        {label}
        <textarea
          class="code"
          readOnly
          wrap="off"
          rows={text.split('\n').length}
          value={text}
          onFocus={({ currentTarget }) => {
            currentTarget.select();
          }}
        />
      </label>
      <div class="row">
        <button type="button" onClick={() => void copy()}>
          Copy the {label.toLowerCase()}
        </button>
        <span class="quiet" role="status">
          {outcome.text === text && outcome.words}
        </span>
      </div>
    </div>
  );
}
