import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Guardrails } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { type Resource, useCommand } from '../api/hooks.ts';
import { Dialog } from '../parts/dialog.tsx';
import { figure } from '../parts/format.ts';
import { Loaded } from '../parts/notices.tsx';
import { useRefusal, useViewer } from '../viewer.ts';

interface BudgetProps {
  agent: string;
  guardrails: Resource<Guardrails>;
  onTenant: (tenant: string) => void;
}

/** What a workflow with no budget has. */
const NO_LIMIT = Number.MAX_SAFE_INTEGER;
const NEARLY_SPENT = 0.8;

export function Budget({ agent, guardrails, onTenant }: BudgetProps): JSX.Element {
  const { caller } = useViewer();
  const refusal = useRefusal('admin');
  const [isEditing, setEditing] = useState(false);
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
          <input
            type="search"
            aria-label="Tenant"
            placeholder="Tenant (none)"
            onChange={(event) => onTenant(event.currentTarget.value.trim())}
          />
        )}
        <button disabled={refusal !== undefined || !value} onClick={() => setEditing(true)}>
          Change limits
        </button>
      </header>
      <Loaded from={guardrails}>
        {({ budget, used }) => (
          <div class="gauges">
            <Gauge
              name="Actions"
              used={used.actions}
              limit={budget.actions < NO_LIMIT ? budget.actions : undefined}
            />
            {Object.keys({ ...budget.amounts, ...used.amounts }).map((name) => (
              <Gauge name={name} used={used.amounts[name] ?? 0} limit={budget.amounts[name]} />
            ))}
          </div>
        )}
      </Loaded>
      {isEditing && value && (
        <LimitsDialog agent={agent} budget={value.budget} onClose={() => setEditing(false)} />
      )}
    </section>
  );
}

function Gauge({ name, used, limit }: { name: string; used: number; limit?: number }): JSX.Element {
  const isSpent = limit !== undefined && used >= limit;
  const isLow = limit !== undefined && used >= limit * NEARLY_SPENT;
  return (
    <div class={`gauge ${isSpent ? 'bad' : isLow ? 'attention' : 'busy'}`}>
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
