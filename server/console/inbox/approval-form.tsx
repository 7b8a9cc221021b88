import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Reply } from '../../../actors/api/inputs.ts';
import type { Request } from '../../../actors/api/shapes.ts';
import { failureOf } from '../api/http.ts';
import { focusOnMount, submitted } from '../parts/forms.ts';
import { Time } from '../parts/time.tsx';
import { jsonOf, Preview, spellUnseen } from '../parts/values.tsx';
import { RequestArguments } from './request-arguments.tsx';

type Approval = Extract<Request, { type: 'approval' }>;

interface ApprovalFormProps {
  request: Approval;
  respond: (replyOf: () => Reply) => void;
}

const SUBMIT_LABELS = { review: 'Approve', edit: 'Approve with edits', reject: 'Reject call' };
const MOST_ROWS = 16;

export function ApprovalForm({ request, respond }: ApprovalFormProps): JSX.Element {
  const [mode, setMode] = useState<keyof typeof SUBMIT_LABELS>('review');
  const [edited, setEdited] = useState(() => spellUnseen(jsonOf(request.input)));
  const [reason, setReason] = useState('');
  const [remember, setRemember] = useState<true>();

  function reply(): Reply {
    if (mode === 'reject') return { type: 'reject', reason: reason.trim() || undefined };
    return { type: 'approve', input: mode === 'edit' ? parseArguments(edited) : undefined, remember };
  }

  return (
    <form onSubmit={submitted(() => respond(reply))}>
      {request.shadow && <p class="notice shadow">Shadow mode: this call will only be simulated.</p>}
      {mode === 'edit' ? (
        <label class="field">
          Arguments, as JSON
          <textarea
            class="mono"
            rows={Math.min(edited.split('\n').length, MOST_ROWS)}
            spellcheck={false}
            ref={focusOnMount}
            value={edited}
            onInput={(event) => setEdited(event.currentTarget.value)}
          />
          <small>
            Edits are checked against the tool's schema and the policy, and the model is told of them.
            {request.effectiveInput !== undefined &&
              ' The schema transforms these values before the tool gets them.'}
          </small>
        </label>
      ) : (
        <FrozenCall request={request} />
      )}
      {mode === 'reject' && (
        <label class="field">
          Reason, for the model (optional)
          <input
            ref={focusOnMount}
            maxLength={4000}
            value={reason}
            onInput={(event) => setReason(event.currentTarget.value)}
          />
        </label>
      )}
      {mode !== 'reject' && request.tier !== 'high' && (
        <label class="row">
          <input
            type="checkbox"
            checked={remember === true}
            onChange={(event) => setRemember(event.currentTarget.checked || undefined)}
          />
          Allow this tool for the rest of the session
        </label>
      )}
      <footer class="row">
        <button class={mode === 'reject' ? 'danger' : 'primary'}>{SUBMIT_LABELS[mode]}</button>
        <button type="button" onClick={() => setMode(mode === 'review' ? 'edit' : 'review')}>
          {mode === 'review' ? 'Edit' : 'Back'}
        </button>
        {mode === 'review' && (
          <button type="button" onClick={() => setMode('reject')}>
            Reject
          </button>
        )}
        <small class="push">
          Expires <Time at={request.expiresAt} />
        </small>
      </footer>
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

function parseArguments(text: string): Request['input'] {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`The arguments are not JSON, so nothing was sent. ${failureOf(error).message}`);
  }
}
