import type { ComponentChildren, JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Reply } from '../../../actors/api/inputs.ts';
import type { Request } from '../../../actors/api/shapes.ts';
import type { RequestRecord } from '../../http/request-record.ts';
import { api } from '../api/client.ts';
import { useCommand, useResource } from '../api/hooks.ts';
import { Status, TierTag } from '../parts/badges.tsx';
import { Problem } from '../parts/notices.tsx';
import { useKept } from '../parts/place.ts';
import { Exact } from '../parts/values.tsx';
import { useRefusal, useViewer } from '../viewer.ts';
import { ApprovalForm } from './approval-form.tsx';
import { whyOthers } from './others.ts';
import { ResolveForm } from './resolve-form.tsx';
import { type Slot, useIsArmed, useSteadyHeight } from './steady.ts';
import { Untrusted } from './untrusted.tsx';
import { toneOf, Verdict } from './verdict.tsx';

const KINDS = { approval: 'Approval needed', unknown_outcome: 'Outcome unknown' };

interface RequestCardProps extends Slot {
  /** Which run asks, where the screen does not already say. */
  origin?: ComponentChildren;
  isPaused: boolean;
}

export function RequestCard({ request, isListed, origin, isPaused }: RequestCardProps): JSX.Element {
  const command = useCommand();
  const refusal = useRefusal('approve');
  const isArmed = useIsArmed();
  const card = useRef<HTMLElement>(null);
  useSteadyHeight(card, `height of ${request.id}`);
  const record = useRecord(request, isListed);
  const isOpen = isListed && !record;
  const why = whyOthers(request, useViewer().caller);
  const kind = why ? 'Waits for others' : KINDS[request.type];

  const form = {
    closed: record?.closed,
    verdict: isOpen ? undefined : <Verdict record={record} failure={command.failure} />,
    isDisabled: refusal !== undefined || !isArmed,
    respond: (replyOf: () => Reply) => command.run(async () => api.respond(request, replyOf())),
  };
  return (
    <article
      class={`card request-card ${isOpen ? (why ? 'neutral for-others' : 'attention') : `closed ${toneOf(record)}`}`}
      aria-label={`${isOpen ? kind : 'Closed'}: ${request.tool}`}
      aria-busy={command.isBusy}
      ref={card}
      onClickCapture={ignoreSecondClick}
    >
      <header>
        <div class="row">
          <span class="kind">{isOpen ? kind : 'Closed'}</span>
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
      {request.type === 'approval' && <Untrusted request={request} />}
      {request.type === 'approval' ? (
        <ApprovalForm request={request} isPaused={isPaused} why={why} {...form} />
      ) : (
        <ResolveForm request={request} {...form} />
      )}
      {isOpen && refusal && <p class="notice">{refusal}</p>}
      {isOpen && <Problem failure={command.failure} />}
    </article>
  );
}

/** Asks how a request closed, once it has left its list. */
function useRecord(request: Request, isListed: boolean): RequestRecord | undefined {
  const [known, setKnown] = useKept<RequestRecord | undefined>(`record of ${request.id}`, undefined);
  const isWanted = !isListed && !known;
  const { value } = useResource(async () => isWanted && api.request(request), [String(isWanted)]);
  if (value && value.closed && !known) setKnown(value);
  return known;
}

/** A button can give way to another under the pointer, as Reject does to "Reject call". */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
  event.preventDefault();
  event.stopPropagation();
}
