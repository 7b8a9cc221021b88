import type { JSX } from 'preact';
import type { Request } from '../../../actors/api/shapes.ts';
import { useKept } from '../parts/place.ts';
import type { FormProps } from './form-props.ts';
import { RequestArguments } from './request-arguments.tsx';

/** Neither answer is the default, and Enter gives none: only the outside system knows which is true. */
export function ResolveForm({ request, verdict, isDisabled, respond }: FormProps<Request>): JSX.Element {
  const [note, setNote] = useKept(`draft of ${request.id}`, '');

  function resolve(outcome: 'applied' | 'not_applied'): void {
    respond(() => ({ type: 'resolve', outcome, output: note.trim() || undefined }));
  }

  return (
    <div class="reply">
      <div class="reply-body">
        <RequestArguments request={request} />
        <label class="field">
          What you found, for the model (optional)
          <input
            readOnly={verdict !== undefined}
            value={note}
            onInput={(event) => setNote(event.currentTarget.value)}
          />
          <small>
            Look in the system that the tool acts on. The call's id is <code>{request.callId}</code>.
          </small>
        </label>
      </div>
      {verdict ?? (
        <fieldset class="actions" disabled={isDisabled}>
          <button onClick={() => resolve('applied')}>It was applied</button>
          <button onClick={() => resolve('not_applied')}>It was not applied</button>
        </fieldset>
      )}
    </div>
  );
}
