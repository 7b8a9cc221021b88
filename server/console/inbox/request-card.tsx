import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Reply } from '../../../actors/api/inputs.ts';
import type { Request } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useCommand } from '../api/hooks.ts';
import { Status, TierTag } from '../parts/badges.tsx';
import { Problem } from '../parts/notices.tsx';
import { Exact } from '../parts/values.tsx';
import { useRefusal } from '../viewer.ts';
import { ApprovalForm } from './approval-form.tsx';
import { ResolveForm } from './resolve-form.tsx';

interface RequestCardProps {
  request: Request;
  /** Which run asks, where the screen does not already say. */
  origin?: ComponentChildren;
}

export function RequestCard({ request, origin }: RequestCardProps): JSX.Element {
  const command = useCommand();
  const refusal = useRefusal('approve');
  const [isAnswered, setAnswered] = useState(false);
  const kind = request.type === 'approval' ? 'Approval needed' : 'Outcome unknown';

  function respond(replyOf: () => Reply): void {
    command.run(async () => {
      await api.respond(request, replyOf());
      setAnswered(true);
    });
  }

  return (
    <article
      class="card request-card"
      aria-label={`${kind}: ${request.tool}`}
      onClickCapture={ignoreSecondClick}
    >
      <header>
        <div class="row">
          <span class="kind">{kind}</span>
          <h2 class="tool">
            <Exact text={request.tool} />
          </h2>
          {request.type === 'approval' && (
            <span class="row tags">
              {request.shadow && <Status of="simulated" />}
              <TierTag tier={request.tier} />
              {request.effects.map((effect) => (
                <span class="tag">{effect}</span>
              ))}
            </span>
          )}
        </div>
        <p>{request.reason}</p>
      </header>
      {origin}
      <fieldset disabled={refusal !== undefined || isAnswered} aria-busy={command.isBusy}>
        {request.type === 'approval' ? (
          <ApprovalForm request={request} respond={respond} />
        ) : (
          <ResolveForm request={request} respond={respond} />
        )}
      </fieldset>
      {refusal && <p class="notice">{refusal}</p>}
      <Problem failure={command.failure} />
    </article>
  );
}

/** An answered card gives way to the next, and the rest of a double click must not answer that one too. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
  event.preventDefault();
  event.stopPropagation();
}
