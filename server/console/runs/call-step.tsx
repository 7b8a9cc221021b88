import type { JSX } from 'preact';
import type { Run } from '../../../actors/api/shapes.ts';
import { Status } from '../parts/badges.tsx';
import { deadlineTime, duration, sentenceCase, words } from '../parts/format.ts';
import { Arguments, Exact, Output, Preview } from '../parts/values.tsx';
import { linkToRun } from '../route.ts';
import type { Call, EventOf } from './journal.ts';
import { Step } from './step.tsx';

export function CallStep({ call, run }: { call: Call; run: Run }): JSX.Element {
  const { tool, decided, opened, closings, started, suspended, child, ended } = call;
  const { input } = ended ?? started ?? opened?.request ?? {};
  const aside = (
    <>
      {ended && <code class="evidence-id">{ended.evidenceId}</code>}
      <Status of={statusOf(call, run)} />
    </>
  );
  const name = (
    <code>
      <Exact text={tool} />
    </code>
  );
  return (
    <Step name={name} gist={gistOf(input)} aside={aside}>
      <dl class="fields">
        {decided && (
          <>
            <dt>Policy</dt>
            <dd>
              {sentenceCase(decided.tier)} tier. {decided.reason}
            </dd>
          </>
        )}
        {closings.map((closing) => (
          <>
            <dt>Request</dt>
            <dd>{accountOf(closing)}</dd>
          </>
        ))}
        {child && (
          <>
            <dt>Child run</dt>
            <dd>
              <a href={linkToRun(child.childRunId)}>{child.childRunId}</a>
            </dd>
          </>
        )}
        {suspended && (
          <>
            <dt>Suspended</dt>
            <dd>
              Until {deadlineTime(suspended.until)} at most. {suspended.note}
            </dd>
            <dt>Call</dt>
            <dd>
              <code>{call.callId}</code>
            </dd>
          </>
        )}
        {ended && (
          <>
            <dt>Duration</dt>
            <dd>{duration(ended.durationMs)}</dd>
          </>
        )}
      </dl>
      {input !== undefined && (
        <section>
          <h3 class="label">Arguments</h3>
          <Arguments input={input} />
        </section>
      )}
      {ended && <EvidenceView evidence={ended} />}
    </Step>
  );
}

function EvidenceView({ evidence }: { evidence: EventOf<'call.ended'> }): JSX.Element {
  const { evidenceId, outcome, output, error, summary, artifacts, answerReadiness } = evidence;
  return (
    <>
      <section>
        <h3 class="label">
          Evidence {evidenceId}
          {!answerReadiness && ' · no answer can rest on it'}
        </h3>
        {outcome === 'simulated' ? (
          <Preview value={output ?? summary} />
        ) : (
          <Output value={output ?? error ?? summary} />
        )}
      </section>
      {artifacts.map(({ name, mediaType, uri, text }) => (
        <section>
          <h3 class="label">Artifact: {name}</h3>
          <Output value={text ?? uri ?? `Binary data (${mediaType ?? 'unknown type'})`} />
        </section>
      ))}
    </>
  );
}

function statusOf({ callId, started, suspended, child, ended }: Call, run: Run): string {
  // A late result corrects the receipt, and the evidence stays as it was recorded.
  const line = run.receipt.find((entry) => entry.callId === callId && entry.outcome !== 'pending');
  const result = line ?? ended;
  if (result)
    return result.mayHaveApplied && result.outcome === 'failed' ? 'may_have_applied' : result.outcome;
  if (suspended || run.requests.some((request) => request.callId === callId)) return 'waiting';
  if (child) return child.status;
  return started ? 'running' : 'pending';
}

function gistOf(input: unknown): string {
  if (typeof input !== 'object' || input === null) return JSON.stringify(input) ?? '';
  return Object.entries(input)
    .map(([name, value]) => `${name}: ${JSON.stringify(value)}`)
    .join(', ');
}

function accountOf({ resolution, reply }: EventOf<'request.closed'>): string {
  const author = reply?.by && reply.via ? `${reply.by} (${reply.via})` : (reply?.by ?? reply?.via);
  const verdict = author ? `${sentenceCase(resolution)} by ${author}` : sentenceCase(resolution);
  if (reply?.type === 'approve' && reply.input !== undefined) return `${verdict}, with edits`;
  if (reply?.type === 'reject' && reply.reason) return `${verdict}: ${reply.reason}`;
  if (reply?.type === 'resolve') return `${verdict} as ${words(reply.outcome)}`;
  return verdict;
}
