import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Run } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { counted } from '../parts/format.ts';
import { Loaded } from '../parts/notices.tsx';
import { Time } from '../parts/time.tsx';
import { Arguments, Exact, Preview } from '../parts/values.tsx';
import { linkToRun } from '../route.ts';

const RUNS_SEARCHED = '50';

/** The simulated calls of a page of runs. Receipts say which runs have any, and evidence says what they were. */
export function Simulated({ agent }: { agent: string }): JSX.Element {
  const [cursor, setCursor] = useState<string>();
  const runs = useResource(() => api.runs({ agent, cursor, limit: RUNS_SEARCHED }), [agent, cursor]);
  const { items = [], cursor: next } = runs.value ?? {};
  const shadowed = items.filter((run) => simulatedIn(run) > 0);
  return (
    <section class="card panel" aria-label="What shadow mode would have done">
      <header>
        <div class="grow">
          <h2>What it would have done</h2>
          <p class="quiet">
            Simulated calls in{' '}
            {cursor ? counted(items.length, 'older run') : `the latest ${counted(items.length, 'run')}`}.
          </p>
        </div>
        {cursor && <button onClick={() => setCursor(undefined)}>Latest runs</button>}
        {next && <button onClick={() => setCursor(next)}>Older runs</button>}
      </header>
      <Loaded from={runs}>
        {() => (
          <ul class="rows">
            {shadowed.length === 0 && <li class="quiet">No call was simulated.</li>}
            {shadowed.map((run) => (
              <SimulatedCalls key={run.id} run={run} />
            ))}
          </ul>
        )}
      </Loaded>
    </section>
  );
}

function simulatedIn({ receipt }: Run): number {
  return receipt.filter(({ outcome }) => outcome === 'simulated').length;
}

function SimulatedCalls({ run }: { run: Run }): JSX.Element {
  const evidence = useResource(() => api.evidence(run.id), [run.id, String(simulatedIn(run))], {
    fixed: true,
  });
  return (
    <Loaded from={evidence}>
      {(all) =>
        all
          .filter(({ outcome }) => outcome === 'simulated')
          .map(({ id, tool, input, output }) => (
            <li key={id} class="simulated-call">
              <div class="simulated-head">
                <code class="tool-name">
                  <Exact text={tool} />
                </code>
                <a class="one-line grow" href={linkToRun(run.id)} dir="auto">
                  {run.title || run.id}
                </a>
                <small>
                  <Time at={run.createdAt} />
                </small>
              </div>
              <div class="side-by-side">
                <Arguments input={input} />
                {output !== undefined && (
                  <div>
                    <Preview value={output} />
                  </div>
                )}
              </div>
            </li>
          ))
      }
    </Loaded>
  );
}
