import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Run } from '../../../actors/api/shapes.ts';
import { api, hasEnded } from '../api/client.ts';
import { useCommand } from '../api/hooks.ts';
import { Dialog } from '../parts/dialog.tsx';
import { sentenceCase } from '../parts/format.ts';
import { Problem } from '../parts/notices.tsx';
import { useRefusal } from '../viewer.ts';

export function Controls({ run }: { run: Run }): JSX.Element | null {
  const refusal = useRefusal('run');
  const [pausing, cancelling] = [useCommand(), useCommand()];
  const [isConfirming, setConfirming] = useState(false);
  // A pause takes hold at the next step, and until then the run's status does not show it.
  const [isPauseAsked, setPauseAsked] = useState(false);
  if (hasEnded(run)) return null;
  const toggle = run.status === 'paused' || isPauseAsked ? 'resume' : 'pause';

  async function pauseOrResume(): Promise<void> {
    const { status } = await api.control(run.id, toggle);
    setPauseAsked(toggle === 'pause' && status !== 'paused');
  }

  if (isPauseAsked && run.status === 'paused') setPauseAsked(false);
  return (
    <>
      <fieldset class="row controls" disabled={refusal !== undefined} title={refusal}>
        {isPauseAsked && <small>Pauses after this step</small>}
        <button class={run.status === 'paused' ? 'primary' : ''} onClick={() => pausing.run(pauseOrResume)}>
          {sentenceCase(toggle)}
        </button>
        <button onClick={() => setConfirming(true)}>Cancel…</button>
      </fieldset>
      <Problem failure={pausing.failure} />
      {isConfirming && (
        <Dialog
          title="Cancel this run?"
          confirm="Cancel run"
          tone="danger"
          command={cancelling}
          onConfirm={() => cancelling.run(() => api.control(run.id, 'cancel'))}
          onClose={() => setConfirming(false)}
        >
          <p>Running tools are told to stop. What has been done stays done, and the receipt lists it.</p>
        </Dialog>
      )}
    </>
  );
}
