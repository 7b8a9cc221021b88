import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Run } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useCommand } from '../api/hooks.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Arguments } from '../parts/values.tsx';
import { useRefusal } from '../viewer.ts';

const OUTCOMES = [
  ['applied', 'It was applied'],
  ['not_applied', 'It was not applied'],
] as const;

/** For a call that ended as unknown and has no request, as when its run was cancelled. */
export function Settle({ runId, line }: { runId: string; line: Run['receipt'][number] }): JSX.Element {
  const refusal = useRefusal('approve');
  const command = useCommand();
  const [isOpen, setOpen] = useState(false);
  const [outcome, setOutcome] = useState<(typeof OUTCOMES)[number][0]>();
  const [note, setNote] = useState('');

  async function settle(): Promise<void> {
    if (!outcome) return;
    await api.respond(
      { runId, id: line.callId },
      { type: 'resolve', outcome, output: note.trim() || undefined },
    );
    setOpen(false);
  }

  return (
    <>
      <button disabled={refusal !== undefined} title={refusal} onClick={() => setOpen(true)}>
        Settle…
      </button>
      {isOpen && (
        <Dialog
          title={`Was ${line.tool} applied?`}
          confirm="Correct the receipt"
          command={command}
          onConfirm={() => command.run(settle)}
          onClose={() => setOpen(false)}
        >
          <p>
            Look in the system that the tool acts on. The call's id is <code>{line.callId}</code>.
          </p>
          {line.input !== undefined && <Arguments input={line.input} />}
          <div>
            {OUTCOMES.map(([value, label]) => (
              <label class="row check">
                <input type="radio" name="outcome" required onChange={() => setOutcome(value)} />
                {label}
              </label>
            ))}
          </div>
          <label class="field">
            What you found (optional)
            <input value={note} onInput={(event) => setNote(event.currentTarget.value)} />
          </label>
        </Dialog>
      )}
    </>
  );
}
