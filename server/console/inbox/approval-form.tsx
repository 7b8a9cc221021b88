import type { JSX } from 'preact';
import type { Reply } from '../../../actors/api/inputs.ts';
import type { Approval } from '../api/client.ts';
import { failureOf } from '../api/http.ts';
import { focusOnMount, submitted } from '../parts/forms.ts';
import { useKept } from '../parts/place.ts';
import { Time } from '../parts/time.tsx';
import { Arguments, jsonOf, Preview, spellUnseen } from '../parts/values.tsx';
import { Agreement } from './agreement.tsx';
import { WAITS_FOR_OTHERS, type WhyOthers } from './others.ts';
import { RequestArguments } from './request-arguments.tsx';
import type { FormProps } from './form-props.ts';

const SUBMIT_LABELS = { review: 'Approve', edit: 'Approve with edits', reject: 'Reject call' };
const MOST_ROWS = 16;

export function ApprovalForm(
  props: FormProps<Approval> & { isPaused: boolean; why?: WhyOthers },
): JSX.Element {
  const { request, closed, verdict, isDisabled, isPaused, why, respond } = props;
  const original = spellUnseen(jsonOf(request.input));
  const [draft, setDraft] = useKept(`draft of ${request.id}`, {
    mode: 'review' as keyof typeof SUBMIT_LABELS,
    edited: original,
    reason: '',
    remember: false,
    isReconsidering: false,
  });
  const { mode, edited, reason, remember, isReconsidering } = draft;
  const change = (part: Partial<typeof draft>): void => setDraft({ ...draft, ...part });
  // Until the quorum is met, someone who has approved may still edit or reject.
  const canReconsider = why === 'approved' && !isReconsidering;
  // "Approve with edits" appears where Edit was, so a second tap would press it.
  const isUnedited = mode === 'edit' && edited === original;
  const takesAnyone = (request.needs?.quorum ?? 1) === 1 && !request.needs?.roles?.length;
  const finalInput = closed?.reply?.type === 'approve' ? closed.reply.input : undefined;

  function reply(): Reply {
    if (mode === 'reject') return { type: 'reject', reason: reason.trim() || undefined };
    const input = mode === 'edit' ? parseArguments(edited) : undefined;
    return { type: 'approve', input, remember: remember || undefined };
  }

  return (
    <form class="reply" onSubmit={submitted(() => verdict ?? respond(reply))}>
      <div class="reply-body">
        {request.shadow && <p class="notice shadow">Shadow mode: this call will only be simulated.</p>}
        {finalInput !== undefined && (
          <section>
            <h3 class="label">Arguments, as edited</h3>
            <Arguments input={finalInput} />
          </section>
        )}
        {mode !== 'edit' && finalInput === undefined && <FrozenCall request={request} />}
        {mode === 'edit' && (
          <label class="field">
            Arguments, as JSON
            <textarea
              class="mono"
              rows={Math.min(edited.split('\n').length, MOST_ROWS)}
              spellcheck={false}
              readOnly={verdict !== undefined}
              ref={focusOnMount}
              value={edited}
              onInput={(event) => change({ edited: event.currentTarget.value })}
            />
            <small>
              Edits are checked against the tool's schema and the policy, and the model is told of them.
              {!takesAnyone && ' Whoever has approved is asked again.'}
              {request.effectiveInput !== undefined &&
                ' The schema transforms these values before the tool gets them.'}
            </small>
          </label>
        )}
        {mode === 'reject' && (
          <label class="field">
            Reason, for the model (optional)
            <input
              ref={focusOnMount}
              maxLength={4000}
              readOnly={verdict !== undefined}
              value={reason}
              onInput={(event) => change({ reason: event.currentTarget.value })}
            />
          </label>
        )}
        {!verdict && (
          <Agreement request={request}>
            {canReconsider && (
              <button type="button" class="plain" onClick={() => change({ isReconsidering: true })}>
                Reconsider
              </button>
            )}
          </Agreement>
        )}
        {!verdict && mode !== 'reject' && request.tier !== 'high' && takesAnyone && (
          <label class="row check">
            <input
              type="checkbox"
              checked={remember}
              onChange={(event) => change({ remember: event.currentTarget.checked })}
            />
            Allow this tool for the rest of the session
          </label>
        )}
      </div>
      {verdict ?? (
        <fieldset class="actions" disabled={isDisabled || canReconsider || why === 'role'}>
          <button
            class={mode === 'reject' ? 'danger' : 'primary'}
            disabled={(why !== undefined && mode === 'review') || isUnedited}
          >
            {SUBMIT_LABELS[mode]}
          </button>
          <button type="button" onClick={() => change({ mode: mode === 'review' ? 'edit' : 'review' })}>
            {mode === 'review' ? 'Edit' : 'Back'}
          </button>
          {mode === 'review' && (
            <button type="button" onClick={() => change({ mode: 'reject' })}>
              Reject
            </button>
          )}
          <small class="one-line">
            {why && <strong class="why">{WAITS_FOR_OTHERS[why]} </strong>}
            {isPaused && <strong class="paused">The run is paused, so nothing runs yet. </strong>}
            Expires <Time at={request.expiresAt} />
          </small>
        </fieldset>
      )}
    </form>
  );
}

function FrozenCall({ request }: { request: Approval }): JSX.Element {
  const { preview } = request;
  return (
    <div class="side-by-side">
      <RequestArguments request={request} />
      {preview && (
        <section>
          <h3 class="label">Preview</h3>
          <Preview value={preview} />
        </section>
      )}
    </div>
  );
}

function parseArguments(text: string): Approval['input'] {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`The arguments are not JSON, so nothing was sent. ${failureOf(error).message}`);
  }
}
