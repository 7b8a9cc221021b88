import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { eventText } from '../../wording.ts';
import { deadlineTime, fromNow } from '../parts/format.ts';
import type { EventOf } from '../runs/journal.ts';

const TICK_MS = 1000;

interface TimersProps {
  timers: EventOf<'state.changed'>['timers'];
  /** In the past, or while the run is paused, a countdown would mislead. */
  isCounting: boolean;
}

export function Timers({ timers, isCounting }: TimersProps): JSX.Element {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const ticking = setInterval(() => setNow(Date.now()), TICK_MS);
    return () => clearInterval(ticking);
  }, []);
  return (
    <ul class="timers" aria-label="Timers">
      {timers.map(({ event, until }) => (
        <li>
          <span class="quiet">Timer</span>
          <span class="one-line">{eventText(event)}</span>
          {isCounting && <strong>{Date.parse(until) - now > 2 * TICK_MS ? fromNow(until) : 'due'}</strong>}
          <time dateTime={until}>{deadlineTime(until)}</time>
        </li>
      ))}
    </ul>
  );
}
