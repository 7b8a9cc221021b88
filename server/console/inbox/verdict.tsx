import type { JSX } from 'preact';
import type { RequestRecord } from '../../http/request-record.ts';
import type { Failure } from '../api/http.ts';
import { clockTime, listed, sentenceCase, words } from '../parts/format.ts';
import { Time } from '../parts/time.tsx';

type Closing = Omit<NonNullable<RequestRecord['closed']>, 'at'>;

const UNANSWERED: Record<string, string> = {
  expired: 'Expired before anyone answered',
  superseded: 'Withdrawn, since the run or the tool changed',
  cancelled: 'Withdrawn, since the run was cancelled',
  settled: 'Settled by the result, which came late',
};

/** Such as "Approved by ann and bo, with edits". `earlier` are those who approved before the last reply. */
export function verdictText({ resolution, reply }: Closing, earlier: string[] = []): string {
  if (!reply) return UNANSWERED[resolution] ?? sentenceCase(resolution);
  const { by, via } = reply;
  const author = by && via && by !== via ? `${by} (${via})` : (by ?? via);
  if (resolution === 'superseded')
    return `Edited${author ? ` by ${author}` : ''}, and asked again as a new request`;
  const names = [...(reply.type === 'approve' ? earlier : []), ...(author ? [author] : [])];
  const verdict = sentenceCase(resolution) + (names.length > 0 ? ` by ${listed(names)}` : '');
  if (reply.type === 'resolve') return `${verdict} as ${words(reply.outcome)}`;
  if (reply.type === 'reject') return reply.reason ? `${verdict}: ${reply.reason}` : verdict;
  return reply.input === undefined ? verdict : `${verdict}, with edits`;
}

export function toneOf(record: RequestRecord | undefined): string {
  const resolution = record?.closed?.resolution;
  return resolution === 'approved' ? 'good' : resolution === 'rejected' ? 'bad' : 'neutral';
}

/** `failure` is that of this person's own reply. */
export function Verdict({ record, failure }: { record?: RequestRecord; failure?: Failure }): JSX.Element {
  const { request, closed } = record ?? {};
  const earlier = request?.type === 'approval' ? request.approvals?.map(({ by }) => by) : undefined;
  return (
    <div class="verdict" role="status">
      <p dir="auto">
        {failure?.status === 409 && (
          <strong class="too-late" role="alert">
            Your reply changed nothing.{' '}
          </strong>
        )}
        <strong>{closed ? verdictText(closed, earlier) : 'This request no longer waits'}</strong>
      </p>
      {closed && <Time at={closed.at} format={clockTime} />}
    </div>
  );
}
