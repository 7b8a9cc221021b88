import type { JSX } from 'preact';
import type { Run } from '../../../actors/api/shapes.ts';
import { duration, figure } from '../parts/format.ts';

/** The whole run's use, with that of its children. */
export function Totals({ run: { usage }, elapsedMs }: { run: Run; elapsedMs: number }): JSX.Element {
  const about = usage.estimated ? '≈ ' : '';
  const hasModel = usage.modelCalls > 0;
  const totals = Object.entries({
    Time: duration(elapsedMs),
    'Model calls': hasModel && figure(usage.modelCalls),
    'Tool calls': figure(usage.toolCalls),
    'Tokens in': hasModel && about + figure(usage.inputTokens),
    'Tokens out': hasModel && about + figure(usage.outputTokens),
  });
  return (
    <dl class="totals">
      {totals.map(
        ([name, value]) =>
          value && (
            <div>
              <dt class="label">{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
