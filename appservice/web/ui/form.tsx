import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { useAttempt } from './attempt.ts';
import { useDraft } from './draft.ts';
import { Dialog, Problem } from './parts.tsx';

interface FormProps {
  /** The words on its button. */
  action: string;
  send: () => Promise<unknown>;
  /** While this is true, nothing is sent. The form's content must say why. */
  isBlocked?: boolean;
  /** Further buttons. */
  beside?: ComponentChildren;
  children: ComponentChildren;
}

/** A form that is sent once at a time, and shows why that failed. */
export function Form({ action, send, isBlocked = false, beside, children }: FormProps) {
  const { busy, failure, run } = useAttempt();
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (!isBlocked) run(send);
      }}
    >
      {children}
      <Problem message={failure} />
      <div class="row">
        <button class="primary" aria-disabled={busy || isBlocked} aria-busy={busy}>
          {action}
        </button>
        {beside}
      </div>
    </form>
  );
}

export const Close = ({ close }: { close: () => void }) => (
  <button type="button" onClick={close}>
    Close
  </button>
);

interface OpenerProps {
  label: string;
  class?: string;
  children: (close: () => void) => ComponentChildren;
}

/** A button that opens a dialog. */
export function Opener({ label, class: style, children }: OpenerProps) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button
        type="button"
        class={style}
        aria-haspopup="dialog"
        onClick={() => {
          setOpen(true);
        }}
      >
        {label}
      </button>
      {isOpen &&
        children(() => {
          setOpen(false);
        })}
    </>
  );
}

interface ReasonProps {
  title: string;
  action: string;
  /** Names the draft. */
  about: string;
  isRequired?: boolean;
  send: (reason: string | undefined) => Promise<unknown>;
  close: () => void;
  children?: ComponentChildren;
}

/** Asks for the reason of something that others will be told of. */
export function ReasonDialog({
  title,
  action,
  about,
  isRequired = false,
  send,
  close,
  children,
}: ReasonProps) {
  const draft = useDraft(`reason ${about}`, { reason: '' });
  async function submit() {
    await send(draft.value.reason.trim() || undefined);
    draft.clear();
    close();
  }
  return (
    <Dialog title={title} close={close}>
      <Form action={action} send={submit} beside={<Close close={close} />}>
        {children}
        <label>
          {isRequired ? 'Reason' : 'Reason (optional)'}
          <input {...draft.field('reason')} required={isRequired} maxLength={1000} autoComplete="off" />
        </label>
      </Form>
    </Dialog>
  );
}
