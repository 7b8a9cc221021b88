import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Run } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useCommand } from '../api/hooks.ts';
import { Dialog } from '../parts/dialog.tsx';
import { words } from '../parts/format.ts';
import { Problem } from '../parts/notices.tsx';
import { Arguments } from '../parts/values.tsx';

const OUTCOMES = [
  ['applied', 'It was applied'],
  ['not_applied', 'It was not applied'],
] as const;

interface SettleProps {
  runId: string;
  line: Run['receipt'][number];
  onClose: () => void;
}

/** For a call that ended as unknown and has no request, as when its run was cancelled. */
export function SettleDialog({ runId, line, onClose }: SettleProps): JSX.Element {
  const command = useCommand();
  const [outcome, setOutcome] = useState<(typeof OUTCOMES)[number][0]>();
  const [note, setNote] = useState('');
  const isTooLate = line.outcome !== 'unknown' && !command.isBusy;
  const message = `This call has been settled meanwhile. The receipt now says “${words(line.outcome)}”.`;

  async function settle(): Promise<void> {
    if (!outcome || isTooLate) return;
    await api.respond(
      { runId, id: line.callId },
      { type: 'resolve', outcome, output: note.trim() || undefined },
    );
    onClose();
  }

  return (
    <Dialog
      title={`Was ${line.tool} applied?`}
      confirm={isTooLate ? undefined : 'Correct the receipt'}
      command={isTooLate ? undefined : command}
      onConfirm={() => command.run(settle)}
      onClose={onClose}
    >
      <p>
        Look in the system that the tool acts on. The call's id is <code>{line.callId}</code>.
      </p>
      {line.input !== undefined && <Arguments input={line.input} />}
      <fieldset class="options" aria-label="Outcome" disabled={isTooLate}>
        {OUTCOMES.map(([value, label]) => (
          <label class="row check">
            <input type="radio" name="outcome" required onChange={() => setOutcome(value)} />
            {label}
          </label>
        ))}
      </fieldset>
      <label class="field">
        What you found (optional)
        <input readOnly={isTooLate} value={note} onInput={(event) => setNote(event.currentTarget.value)} />
      </label>
      {isTooLate && <Problem failure={{ message }} />}
    </Dialog>
  );
}
