import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Guardrails } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useCommand, useResource } from '../api/hooks.ts';
import { Dialog } from '../parts/dialog.tsx';
import { figure } from '../parts/format.ts';
import { Loaded } from '../parts/notices.tsx';
import { SearchBox } from '../parts/search-box.tsx';
import { useRefusal, useViewer } from '../viewer.ts';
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

interface LimitsDialogProps {
  agent: string;
  budget: Guardrails['budget'];
  onClose: () => void;
}

function LimitsDialog({ agent, budget, onClose }: LimitsDialogProps): JSX.Element {
  const command = useCommand();
  // Only what was touched is sent, so the rest goes on following the agent's definition.
  const [actions, setActions] = useState<number>();
  const [amounts, setAmounts] = useState<Record<string, number>>({});
  const save = (): Promise<void> => api.setGuardrails(agent, { budget: { actions, amounts } }).then(onClose);
  return (
    <Dialog
      title="Daily limits"
      confirm="Save"
      command={command}
      onConfirm={() => command.run(save)}
      onClose={onClose}
    >
      <p>
        These hold at once for <strong>every tenant</strong> of {agent}, and for calls with no tenant. Each
        has this much of its own a day.
      </p>
      <Limit name="Actions" initial={budget.actions} onInput={setActions} />
      {Object.entries(budget.amounts).map(([name, limit]) => (
        <Limit name={name} initial={limit} onInput={(value) => setAmounts({ ...amounts, [name]: value })} />
      ))}
    </Dialog>
  );
}

function Limit({
  name,
  initial,
  onInput,
}: {
  name: string;
  initial: number;
  onInput: (value: number) => void;
}): JSX.Element {
  return (
    <label class="field">
      {name}
      <input
        type="number"
        required
        min={0}
        step="any"
        defaultValue={initial}
        onInput={(event) => onInput(event.currentTarget.valueAsNumber)}
      />
    </label>
  );
}
