import type { JSX } from 'preact';
import type { Run } from '../../../actors/api/shapes.ts';
import { RequestArguments } from '../inbox/request-arguments.tsx';
import { verdictText } from '../inbox/verdict.tsx';
import { Status } from '../parts/badges.tsx';
import { deadlineTime, duration, gistOf, sentenceCase } from '../parts/format.ts';
import { Exact, Output, Preview } from '../parts/values.tsx';
import { linkToRun } from '../route.ts';
import { Files } from './files.tsx';
import { argumentsOf, type Call, type EventOf } from './journal.ts';
import { Progress } from './progress.tsx';
import { Step } from './step.tsx';

export function CallStep({ call, run, isSought }: { call: Call; run: Run; isSought: boolean }): JSX.Element {
  const { tool, decided, closings, progress, suspended, child, ended } = call;
  const { input, effectiveInput } = argumentsOf(call);
  const status = statusOf(call, run);
  const aside = (
    <>
      {ended && <code class="evidence-id">{ended.evidenceId}</code>}
      <Status of={status} />
    </>
  );
  const name = (
    <code>
      <Exact text={tool} />
    </code>
  );
  return (
    <Step
      name={name}
      gist={gistOf(effectiveInput ?? input)}
      news={status === 'running' && progress && <Progress report={progress} />}
      aside={aside}
      isSought={isSought}
    >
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
            <dd>{verdictText(closing, closing.approvers)}</dd>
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
      {input !== undefined && <RequestArguments request={{ input, effectiveInput }} />}
      {ended && <EvidenceView evidence={ended} sessionId={run.sessionId} />}
    </Step>
  );
}

function EvidenceView({
  evidence,
  sessionId,
}: {
  evidence: EventOf<'call.ended'>;
  sessionId: string;
}): JSX.Element {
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
      {artifacts.map(({ name, mediaType, uri, text, file, error: refusal }) => (
        <section>
          <h3 class="label">Artifact: {name}</h3>
          {file ? (
            <Files files={[file]} sessionId={sessionId} />
          ) : (
            <Output value={refusal ?? text ?? uri ?? `Binary data (${mediaType ?? 'unknown type'})`} />
          )}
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
