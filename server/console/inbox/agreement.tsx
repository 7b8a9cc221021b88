import type { ComponentChildren, JSX } from 'preact';
import type { Approval } from '../api/client.ts';
import { listed } from '../parts/format.ts';

/** Who must agree, and who has. Both lines are there from the start, so an approval moves nothing. */
export function Agreement({
  request: { needs, approvals = [] },
  children,
}: {
  request: Approval;
  children: ComponentChildren;
}): JSX.Element | null {
  if (!needs || (needs.quorum === 1 && !needs.roles?.length)) return null;
  const people = needs.quorum === 1 ? 'one person' : `${needs.quorum} people`;
  const wanted = `Needs ${people}${needs.roles?.length ? ` with the role ${listed(needs.roles, 'disjunction')}` : ''}`;
  const sofar =
    approvals.length > 0 ? `Approved by ${listed(approvals.map(({ by }) => by))}` : 'Nobody has approved yet';
  return (
    <div class="agreement">
      <span class={approvals.length > 0 ? 'tally good' : 'tally neutral'}>
        {approvals.length} of {needs.quorum}
      </span>
      <span class="one-line" title={sofar}>
        {sofar}
      </span>
      <small class="one-line" title={wanted}>
        {wanted}
      </small>
      {children}
    </div>
  );
}
