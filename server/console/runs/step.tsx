import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Exact } from '../parts/values.tsx';

interface StepProps {
  name: ComponentChildren;
  gist: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

const GIST_CHARS = 200;

/** One line, which opens onto the details. They are not drawn until then, as they can be large. */
export function Step({ name, gist, aside, children }: StepProps): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="step" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <strong>{name}</strong>
        <span class="one-line quiet">
          <Exact text={gist.slice(0, GIST_CHARS)} />
        </span>
        {aside}
      </summary>
      {isOpen && <div class="step-body">{children}</div>}
    </details>
  );
}
