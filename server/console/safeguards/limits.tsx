import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Guardrails } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useCommand } from '../api/hooks.ts';
import { Dialog } from '../parts/dialog.tsx';

interface LimitsDialogProps {
  agent: string;
  budget: Guardrails['budget'];
  onClose: () => void;
}

export function LimitsDialog({ agent, budget, onClose }: LimitsDialogProps): JSX.Element {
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
        A change holds at once for <strong>every tenant</strong> of {agent}. Each gets this much a day, and so
        do the calls that have no tenant.
      </p>
      <div class="limits">
        <Limit name="Actions" step={1} initial={budget.actions} onInput={setActions} />
        {Object.entries(budget.amounts).map(([name, limit]) => (
          <Limit name={name} initial={limit} onInput={(value) => setAmounts({ ...amounts, [name]: value })} />
        ))}
      </div>
    </Dialog>
  );
}

function Limit({
  name,
  step,
  initial,
  onInput,
}: {
  name: string;
  step?: number;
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
        step={step ?? 'any'}
        defaultValue={initial}
        onInput={(event) => onInput(event.currentTarget.valueAsNumber)}
      />
    </label>
  );
}
