import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Command } from '../api/hooks.ts';
import { submitted } from './forms.ts';
import { Problem } from './notices.tsx';

interface DialogProps {
  title: string;
  /** The label of the button that goes ahead. Without one, the dialog only shows something. */
  confirm?: string;
  isWide?: boolean;
  tone?: 'primary' | 'danger';
  command?: Command;
  onConfirm?: () => void;
  onClose: () => void;
  children: ComponentChildren;
}

/** Open for as long as it is rendered. The browser traps the focus, and gives it back afterwards. */
export function Dialog(props: DialogProps): JSX.Element {
  const { title, confirm, isWide, tone = 'primary', command, onClose, onConfirm = onClose, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  // A command can outlive its dialog, and still hold the failure from the last time that it was open.
  const [stale] = useState(command?.failure);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);

  return (
    <dialog class={isWide ? 'wide' : undefined} ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form onSubmit={submitted(onConfirm)}>
        <h2 id={titleId}>{title}</h2>
        {children}
        {command?.failure !== stale && <Problem failure={command?.failure} />}
        <footer class="row">
          <button type="button" onClick={onClose}>
            {confirm ? 'Not now' : 'Close'}
          </button>
          {confirm && (
            <button class={tone} disabled={command?.isBusy}>
              {confirm}
            </button>
          )}
        </footer>
      </form>
    </dialog>
  );
}
