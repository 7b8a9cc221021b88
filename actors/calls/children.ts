// A call whose work is a child run. All that passes between the two sessions is a message in a commit.
import { messageOf } from '../../guardrails/errors.ts';
import { isJsonObject, jsonCopy } from '../../guardrails/json.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { acceptContext } from '../../harness/agent/context.ts';
import type { CallResult } from '../../harness/tools/evidence.ts';
import { delegateOf } from '../../harness/agent/as-tool.ts';
import { Payload } from '../../machines/meta.ts';
import type { CallFact } from '../../machines/tool-call-types.ts';
import type { Run } from '../api/shapes.ts';
import { activeRun, callerOf } from '../runs/active-run.ts';
import { childIdsOf, untrustedIn } from '../runs/family.ts';
import type { MessageOf } from '../runs/messages.ts';
import type { Transaction } from '../runs/services.ts';
import { spanOfDelegation } from '../runs/telemetry.ts';
import { noUsage } from '../runs/usage.ts';
import { callOf, findCall } from './call.ts';
import { noteCorrection } from './correction.ts';

function endCall(tx: Transaction, callId: string, result: CallResult): void {
  const actor = findCall(tx.tree, callId);
  if (actor)
    tx.send(actor, { type: 'returned', attempt: 1, outcome: result.outcome, result: new Payload(result) });
}

export function failToStart(tx: Transaction, { callId, error }: { callId: string; error: string }): void {
  endCall(tx, callId, { outcome: 'failed', effect: 'none', summary: 'No child run was started.', error });
}

/** Why no child of that agent can start now, if none can. */
function obstacleTo(
  { services: { definitions, limits }, state, view }: Transaction,
  agent: string,
): string | undefined {
  if (!definitions.has(agent)) return `This worker does not know "${agent}". List it in createRuntime.`;
  if ((state.profile.ancestors?.length ?? 0) >= limits.childDepth) {
    return `Child runs are nested ${limits.childDepth} deep, which is the limit (limits.childDepth).`;
  }
  if ([...view.calls.values()].filter(({ child }) => child).length < limits.childRuns) return undefined;
  return `The run has ${limits.childRuns} unfinished children, which is the limit (limits.childRuns).`;
}

/** An agent's child gets its task, and a workflow's all of the arguments. */
async function inputFor({ services }: Transaction, name: string, args: JsonObject): Promise<string> {
  const accepted = await services.definitions.get(name)?.acceptInput?.(args);
  return accepted ?? (typeof args.task === 'string' ? args.task : JSON.stringify(args));
}

/** The parent's, which the ancestors' rules go on reading. The child's schema only checks it, and adds its defaults. */
async function contextFor(
  { services: { agents }, state }: Transaction,
  name: string,
): Promise<Json | undefined> {
  const { context } = state.profile;
  const child = agents.get(name)?.definition;
  if (!child?.context || child.context === agents.get(state.key.agent)?.definition.context) return context;
  const parsed = jsonCopy(await acceptContext(child, context));
  return isJsonObject(parsed) && isJsonObject(context) ? { ...parsed, ...context } : (context ?? parsed);
}

export async function startChild(
  tx: Transaction,
  { id: callId }: Extract<CallFact, { type: 'child.start' }>,
): Promise<void> {
  const { key, profile } = tx.state;
  const { tool, input: args, runId: parentId } = callOf(tx, callId);
  const registered = callerOf(tx).registry.get(tool);
  const agent = (registered && delegateOf(registered.tool))?.name ?? tool;
  const refuse = (error: string): void => failToStart(tx, { callId, error });
  const obstacle = obstacleTo(tx, agent);
  if (obstacle) return refuse(obstacle);
  const accepted = await Promise.all([inputFor(tx, agent, args), contextFor(tx, agent)]).catch(
    (error: unknown) => refuse(messageOf(error)),
  );
  if (!accepted) return;
  const [input, context] = accepted;

  const { runId, sessionId } = childIdsOf(callId);
  const { tenant } = key;
  const ancestors = [
    ...(profile.ancestors ?? []),
    { agent: key.agent, sessionId: key.id, runId: parentId, callId, tool },
  ];
  const parentSpan = spanOfDelegation(tx.telemetry, tool, callId);
  const { by, labels } = activeRun(tx).submitted;
  const start = {
    runId,
    agent,
    tenant,
    by,
    labels,
    untrusted: untrustedIn(tx, parentId),
    context,
    input,
    ancestors,
    parentSpan,
    cautions: tx.view.cautionsOf(activeRun(tx)),
  };
  tx.post(
    { id: sessionId, agent, tenant },
    { type: 'start', ...start, onBusy: 'reject', digest: callId, mayBeRepeat: false },
    { opens: true },
  );
  tx.write({
    type: 'child.changed',
    callId,
    childRunId: runId,
    status: 'running',
    own: { agent, requests: [], usage: noUsage() },
  });
}

/** A child that has ended meanwhile refuses the command, and its report is already on its way. */
export function controlChild(
  tx: Transaction,
  { id, command }: Extract<CallFact, { type: 'child.control' }>,
): void {
  const { runId, sessionId } = childIdsOf(id);
  const agent = callOf(tx, id).child?.agent;
  if (agent) tx.post({ id: sessionId, agent, tenant: tx.state.key.tenant }, { type: command, runId });
}

export async function takeReport(tx: Transaction, report: MessageOf<'report'>): Promise<void> {
  const { runId, callId, childRunId, progress, ended } = report;
  if (report.untrusted && !tx.view.untrusted) tx.write({ type: 'tainted', source: report.untrusted }, runId);
  await adoptLines(tx, report);
  for (const correction of report.corrections) {
    tx.write(correction, runId);
    noteCorrection(tx, runId, `a child run's call of ${correction.tool}`, correction);
  }
  const [actor, agent] = [findCall(tx.tree, callId), tx.view.calls.get(callId)?.child?.agent];
  if (!actor || !agent || !progress) return;
  if (report.cautions) tx.write({ type: 'cautioned', ...report.cautions });
  const { status, ...own } = progress;
  tx.write({ type: 'child.changed', callId, childRunId, status, own: { agent, ...own } });
  if (ended) endCall(tx, callId, resultOf(ended));
  else tx.trySend(actor, { type: 'childChanged', isWaiting: status === 'waiting' || status === 'paused' });
}

/** A line keeps its place in the receipt, also when a late result changes it after the run has ended. */
async function adoptLines(tx: Transaction, { runId, lines }: MessageOf<'report'>): Promise<void> {
  let next = tx.view.runs.get(runId)?.receipt.length ?? 0;
  const placed = [];
  for (const line of lines) {
    const known = await tx.state.control.index.get<{ position: number }>(`line:${line.callId}`);
    placed.push({ position: known?.position ?? next++, line });
  }
  if (placed.length > 0) tx.write({ type: 'adopted', lines: placed }, runId);
}

/** A child can answer well that its refund was rejected. What follows it must not go on as if it had been paid. */
function countsAs({ outputKind, receipt }: Run): CallResult['countsAs'] {
  const isSetback = ({ outcome, edited }: Run['receipt'][number]): boolean =>
    edited ?? (outcome !== 'succeeded' && outcome !== 'simulated');
  if (outputKind === 'question' || receipt.some(isSetback)) return 'failed';
  return receipt.some(({ outcome }) => outcome === 'simulated') ? 'simulated' : undefined;
}

function resultOf(child: Run): CallResult {
  const { id, status, outputKind, output = '', object, guardReason, error, receipt: changes } = child;
  const common = {
    changes,
    childRun: child,
    countsAs: countsAs(child),
    durationMs: Date.parse(child.updatedAt) - Date.parse(child.createdAt),
  };
  if (outputKind === 'question') {
    return {
      ...common,
      outcome: 'succeeded',
      summary: `Child run ${id} asked a question.`,
      output: { question: output },
    };
  }
  if (status === 'completed' && outputKind !== 'guarded') {
    return {
      ...common,
      outcome: 'succeeded',
      summary: `Child run ${id} completed.`,
      output: object ?? output,
    };
  }
  const fate = guardReason
    ? `stopped short (${guardReason})`
    : error
      ? `failed (${error.code})`
      : 'was cancelled';
  return {
    ...common,
    outcome: 'failed',
    summary: `Child run ${id} ${fate}.`,
    error: error?.message ?? (output || undefined),
  };
}
