import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Reply } from '../../../actors/api/inputs.ts';
import type { Request } from '../../../actors/api/shapes.ts';
import { RequestArguments } from './request-arguments.tsx';

interface ResolveFormProps {
  request: Request;
  respond: (replyOf: () => Reply) => void;
}

/** Neither answer is the default, and Enter gives none: only the outside system knows which is true. */
export function ResolveForm({ request, respond }: ResolveFormProps): JSX.Element {
  const [note, setNote] = useState('');

  function resolve(outcome: 'applied' | 'not_applied'): void {
    respond(() => ({ type: 'resolve', outcome, output: note.trim() || undefined }));
  }

  return (
    <div>
      <RequestArguments request={request} />
      <label class="field">
        What you found, for the model (optional)
        <input value={note} onInput={(event) => setNote(event.currentTarget.value)} />
        <small>
          Look in the system that the tool acts on. The call's id is <code>{request.callId}</code>.
        </small>
      </label>
      <footer class="row">
        <button onClick={() => resolve('applied')}>It was applied</button>
        <button onClick={() => resolve('not_applied')}>It was not applied</button>
      </footer>
    </div>
  );
}
