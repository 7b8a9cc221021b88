import type { JSX } from 'preact';
import type { Run } from '../../../actors/api/shapes.ts';
import { counted, dollars, duration, figure } from '../parts/format.ts';
import { usageText } from '../runs/usage.ts';

/** The whole run's use, with that of its children. */
export function Totals({ run: { usage }, elapsedMs }: { run: Run; elapsedMs: number }): JSX.Element {
  const about = usage.estimated ? '≈ ' : '';
  const hasModel = usage.modelCalls > 0;
  const totals = Object.entries({
    Time: duration(elapsedMs),
    Cost: usage.usd !== undefined && about + dollars(usage.usd),
    'Model calls': hasModel && figure(usage.modelCalls),
    'Tool calls': figure(usage.toolCalls),
    'Tokens in': hasModel && about + figure(usage.inputTokens),
    'Tokens out': hasModel && about + figure(usage.outputTokens),
  });
  return (
    <>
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
      <ul class="models" aria-label="Use by model">
        {Object.entries(usage.models).map(([model, used]) => (
          <li key={model}>
            <code>{model}</code>
            <small>
              {[
                counted(used.modelCalls, 'call'),
                usageText(used),
                used.cachedInputTokens > 0 && `${figure(used.cachedInputTokens)} cached`,
                used.reasoningTokens > 0 && `${figure(used.reasoningTokens)} reasoning`,
              ]
                .filter(Boolean)
                .join(' · ')}
            </small>
          </li>
        ))}
      </ul>
    </>
  );
}
