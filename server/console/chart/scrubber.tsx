import type { JSX } from 'preact';
import type { TraceStep } from '../../../actors/api/diagnostics.ts';
import { eventText } from '../../wording.ts';
import { clockTime } from '../parts/format.ts';
import { Time } from '../parts/time.tsx';

interface ScrubberProps {
  steps: TraceStep[];
  /** How many steps are shown. Absent at the end, where it keeps up with new ones. */
  position?: number;
  isLive: boolean;
  onMove: (position: number | undefined) => void;
}

export function Scrubber({ steps, position, isLive, onMove }: ScrubberProps): JSX.Element | null {
  const count = position ?? steps.length;
  const step = steps[count - 1];
  if (!step) return null;
  const moveTo = (next: number): void => onMove(next < steps.length ? next : undefined);
  return (
    <footer class="scrubber">
      <input
        type="range"
        aria-label="Step"
        aria-valuetext={`${count} of ${steps.length}: ${eventText(step.event)}`}
        min={1}
        max={steps.length}
        value={count}
        onInput={(event) => moveTo(event.currentTarget.valueAsNumber)}
      />
      <span class="facts">
        <span>
          Step {count} of {steps.length}
        </span>
        <code class="one-line">{eventText(step.event)}</code>
        <Time at={step.at} format={clockTime} />
      </span>
      <button disabled={position === undefined} onClick={() => onMove(undefined)}>
        {isLive ? 'Live' : 'End'}
      </button>
    </footer>
  );
}
