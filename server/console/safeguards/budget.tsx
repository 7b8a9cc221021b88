import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { figure } from '../parts/format.ts';
import { Loaded } from '../parts/notices.tsx';
import { SearchBox } from '../parts/search-box.tsx';
import { useRefusal, useViewer } from '../viewer.ts';
import { LimitsDialog } from './limits.tsx';
import { type Measure, measuresOf, toneOf } from './measures.ts';
import { Tenants } from './tenants.tsx';

export function Budget({ agent }: { agent: string }): JSX.Element {
  const { caller } = useViewer();
  const refusal = useRefusal('admin');
  const [isEditing, setEditing] = useState(false);
  const [tenant, setTenant] = useState('');
  const guardrails = useResource(() => api.guardrails(agent, tenant), [agent, tenant]);
  const { value } = guardrails;
  return (
    <section class="card panel">
      <header>
        <div class="grow">
          <h2>Today's budget</h2>
          <p class="quiet">
            Each tenant has its own. {value && `The day is ${value.day}, ${value.budget.timeZone}.`}
          </p>
        </div>
        {caller.tenant === undefined && (
          <SearchBox label="Tenant" placeholder="Find a tenant" value={tenant} onSearch={setTenant} />
        )}
        <button disabled={refusal !== undefined || !value} onClick={() => setEditing(true)}>
          Change limits
        </button>
      </header>
      <Loaded from={guardrails}>
        {(loaded) =>
          loaded.tenants ? (
            <Tenants guardrails={loaded} />
          ) : (
            <div class="gauges">
              {measuresOf(loaded.budget, loaded.used).map((measure) => (
                <Gauge {...measure} />
              ))}
            </div>
          )
        }
      </Loaded>
      {isEditing && value && (
        <LimitsDialog agent={agent} budget={value.budget} onClose={() => setEditing(false)} />
      )}
    </section>
  );
}

function Gauge({ name, used, limit }: Measure): JSX.Element {
  const isSpent = limit !== undefined && used >= limit;
  return (
    <div class={`gauge ${toneOf({ name, used, limit })}`}>
      <h3 class="label">{name}</h3>
      <p>
        <strong>{figure(used)}</strong> {limit === undefined ? 'with no limit' : `of ${figure(limit)}`}
        {isSpent && ' · spent'}
      </p>
      {limit !== undefined && <progress aria-label={name} value={isSpent ? 1 : used / limit} />}
    </div>
  );
}
