import type { JSX } from 'preact';
import { figure } from '../parts/format.ts';
import { Exact } from '../parts/values.tsx';
import type { EventOf } from './journal.ts';

/** How far a running call has come. It takes the place of the arguments on the call's line, so nothing moves. */
export function Progress({
  report: { progress, total = 0, message },
}: {
  report: EventOf<'call.progress'>;
}): JSX.Element {
  return (
    <span class="call-progress">
      {total > 0 && <progress aria-label="Progress" value={progress} max={total} />}
      {figure(progress)}
      {total > 0 && ` of ${figure(total)}`}
      {message && <Exact text={` · ${message}`} />}
    </span>
  );
}
