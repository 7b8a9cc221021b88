import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { Exact } from '../parts/values.tsx';

interface StepProps {
  name: ComponentChildren;
  gist: string;
  /** Shown in place of the gist. */
  news?: ComponentChildren;
  aside?: ComponentChildren;
  /** A link led to it, so it opens and comes into view. */
  isSought?: boolean;
  children: ComponentChildren;
}

const GIST_CHARS = 200;

/** One line, which opens onto the details. They are not drawn until then, as they can be large. */
export function Step({ name, gist, news, aside, isSought, children }: StepProps): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const details = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    if (!isSought || !details.current) return;
    details.current.open = true;
    details.current.scrollIntoView({ block: 'start' });
  }, [isSought]);
  return (
    <details
      class={isSought ? 'step sought' : 'step'}
      ref={details}
      onToggle={(event) => setOpen(event.currentTarget.open)}
    >
      <summary>
        <strong>{name}</strong>
        <span class="one-line quiet">{news || <Exact text={gist.slice(0, GIST_CHARS)} />}</span>
        {aside}
      </summary>
      {isOpen && <div class="step-body">{children}</div>}
    </details>
  );
}
