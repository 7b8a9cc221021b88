import type { JSX } from 'preact';
import { Arguments } from '../parts/values.tsx';

/** What the tool gets comes first, since that is what the person decides on. */
export function RequestArguments({
  request: { input, effectiveInput },
}: {
  request: { input: unknown; effectiveInput?: unknown };
}): JSX.Element {
  const isTransformed = effectiveInput !== undefined;
  return (
    <section>
      {isTransformed && (
        <>
          <h3 class="label">What the tool gets</h3>
          <Arguments input={effectiveInput} />
        </>
      )}
      <h3 class="label">{isTransformed ? 'Arguments, as written' : 'Arguments'}</h3>
      <Arguments input={input} />
    </section>
  );
}
