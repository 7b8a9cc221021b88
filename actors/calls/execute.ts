import { isMutation } from '../../guardrails/tiers.ts';
import type { CallResult } from '../../harness/tools/evidence.ts';
import { type Attempt, type Callable, invoke } from '../../harness/tools/invocation.ts';
import { openMemo } from '../../harness/tools/memo.ts';
import { retrievalOf } from '../../harness/agent/retrieval.ts';
import { suspendUpTo } from '../../harness/tools/suspension.ts';
import { Suspension, type ToolContext } from '../../harness/tools/tool.ts';
import { within } from '../../harness/tools/within.ts';
import type { CallContext, Loss } from '../../machines/tool-call-types.ts';
import { correctReceipt, findLateCall } from './correction.ts';
import { isCoveredBy, toolOf } from './freeze.ts';
import { guardiansOver, isShadowedBy, isUntrusted } from './guardrails.ts';
import type { Transaction } from '../runs/services.ts';
import { Payload } from '../../machines/meta.ts';
import { callerOf, scopeOf } from '../runs/active-run.ts';
import type { Spending } from '../stores/store.ts';
import { spend } from './budget.ts';
import { type CallActor, callOf, findCall } from './call.ts';
import { progressReporter } from './progress.ts';
import { previewOf } from './requests.ts';
import { resultFilterOf } from './result-hook.ts';
import type { CallView } from '../runs/view.ts';
import type { Caller, Change, EffectContext } from '../runs/services.ts';
import { inSpan } from '../runs/telemetry.ts';

async function callableFor(agent: Caller, call: CallView): Promise<Callable | undefined> {
  const { knowledge } = agent.definition;
  return call.retrieval ? knowledge && retrievalOf(knowledge) : toolOf(agent, call);
}

interface CallDetails {
  call: CallView;
  context: Omit<ToolContext, 'signal' | 'attach'>;
  timeoutMs: number;
}

function detailsOf({ state, services }: EffectContext, actor: CallActor): CallDetails {
  const { id, dispatch } = actor.getSnapshot().context;
  const call = callOf({ state }, id);
  const context = { callId: id, runId: call.runId, sessionId: state.key.id, ...scopeOf(state) };
  return {
    call,
    context,
    timeoutMs: dispatch?.timeoutMs ?? services.limits.toolTimeoutMs,
  };
}

const GONE: CallResult = {
  outcome: 'failed',
  effect: 'none',
  summary: 'The tool was removed or changed before it began.',
};

const TOO_LATE: CallResult = {
  ...GONE,
  summary: 'Its timeout passed before it could begin, and nothing was applied.',
};

const OTHER_ATTEMPT = 'This attempt applied nothing, but another may have.';

/** A start that takes no longer than this after the dispatch is not late. */
const USUAL_START_MS = 1000;
/** A tool's own timeout may be far too short for a question to the system behind it. */
const LEAST_ASK_MS = 10_000;

/** The intent is stored, with its reservation, by the commit that starts the attempt. */
export function recordIntent(
  tx: Transaction,
  { id, attempt, charge }: { id: string; attempt: number; charge?: Payload<Spending[]> },
): void {
  const call = callOf(tx, id);
  const { tool, input, readOnly } = call;
  if (charge) spend(tx, charge.value, 1);
  const reserved = charge?.value.map(({ caps: _caps, ...spending }) => spending);
  // Decided here, since the process that takes the result may not know the agent.
  const untrusted = isUntrusted(tx, call) || undefined;
  const own = (reserved ?? untrusted) && { reserved, untrusted };
  tx.write({ type: 'call.started', callId: id, tool, input, attempt, own });
  if (!readOnly) tx.staged.sync = true;
}

/** Shadow mode's stand-in for running the tool. */
export async function simulate(tx: Transaction, actor: CallActor): Promise<void> {
  const call = callOf(tx, actor.getSnapshot().context.id);
  const preview = await previewOf(tx, call, await toolOf(callerOf(tx), call));
  if (preview && isUntrusted(tx, call)) tx.write({ type: 'tainted', source: `a preview from ${call.tool}` });
  await reportResult(tx, call.id, 1, {
    outcome: 'simulated',
    output: preview,
    summary: 'Shadow mode is on, so the call did not run and changed nothing.',
  });
}

export async function execute(ctx: EffectContext, actor: CallActor): Promise<Change> {
  const { services, controller, mayStart } = ctx;
  const { call, context, timeoutMs } = detailsOf(ctx, actor);
  const filter = resultFilterOf(ctx, call);
  const { memo, changes } = openMemo(ctx.state.control.view.memo);
  const { attempt, dispatch, loss = 'crash' } = actor.getSnapshot().context;
  const callable = await runnableFor(ctx, call, { attempt, dispatch });
  // `reconcile` is believed once the stored timeout has passed, so a late start must not push the real one back.
  const lateMs = dispatch?.reconcilable ? services.env.now() - dispatch.at - USUAL_START_MS : 0;
  const leftMs = timeoutMs - Math.max(0, lateMs);
  const ended = await inSpan<Attempt | { loss: Loss; late?: undefined }>(
    ctx.telemetry,
    {
      operation: 'execute_tool',
      subject: call.tool,
      attributes: {
        'gen_ai.tool.name': call.tool,
        'gen_ai.tool.call.id': call.id,
        'detent.tool.tier': call.tier,
      },
      describe: (result) => {
        const outcome =
          'loss' in result
            ? result.loss
            : result.result instanceof Suspension
              ? undefined
              : result.result.outcome;
        return { 'error.type': outcome === 'succeeded' ? undefined : outcome };
      },
    },
    async () => {
      // A replay that cannot run is reported as lost, not failed: the first attempt may have applied.
      if (!callable) return attempt > 1 ? { loss } : { result: GONE };
      if (leftMs <= 0) return { result: TOO_LATE };
      const { tool, schema } = callable;
      const running = invoke({
        tool,
        schema,
        frozen: call,
        context: {
          ...context,
          memo,
          suspend: suspendUpTo(services.limits.suspendMs),
          // The `toolResult` hook would not have seen the messages.
          progress: progressReporter(ctx, call, { withMessages: !filter }),
        },
        timeoutMs: leftMs,
        limits: services.limits,
        logger: services.logger,
        controller,
        mayStart,
        after: services.env.after,
      });
      return callerOf(ctx).registry.track(call.tool, running);
    },
  );

  const report = async (tx: Transaction, result: CallResult | Suspension): Promise<void> => {
    if (!(result instanceof Suspension))
      return reportResult(tx, call.id, attempt, { ...result, memo: changes() });
    // A call that is already in doubt refuses it, and the result that the tool waits for settles that too.
    const current = findCall(tx.tree, call.id);
    if (current)
      tx.trySend(current, {
        type: 'suspend',
        at: tx.now(),
        timeoutMs: result.timeoutMs,
        note: result.note,
        sofar: new Payload({ artifacts: result.artifacts, memo: changes() }),
      });
  };
  if ('result' in ended) {
    const result = filter ? await filter.attempt(ended.result) : ended.result;
    return (tx) => report(tx, result);
  }
  void ended.late?.then(async (late) => {
    if (!late || late instanceof Suspension || call.readOnly) return;
    const result = filter ? await filter.attempt(late) : late;
    ctx.deliverLate(async (tx) => {
      // A late throw must not end a call that is in doubt: `reconcile` or a person still has to settle it.
      if (late.effect !== 'unknown' || !findCall(tx.tree, call.id)) await report(tx, result);
    });
  });
  return (tx) => {
    const current = ctx.actorIn<CallActor>(tx);
    if (current) tx.send(current, { type: 'lost', loss: ended.loss, at: tx.now() });
  };
}

/** The call's tool, if this attempt may run it. The code may have been redeployed since the dispatch. */
async function runnableFor(
  ctx: EffectContext,
  call: CallView,
  { attempt, dispatch }: Pick<CallContext, 'attempt' | 'dispatch'>,
): Promise<Callable | undefined> {
  const callable = await callableFor(callerOf(ctx), call);
  if (!callable || call.retrieval) return callable;
  if (!dispatch || !(await isCoveredBy(dispatch, callable, call, scopeOf(ctx.state)))) return undefined;
  if (attempt === 1) return callable;
  const isRepeatable = call.readOnly || callable.tool.idempotent === true;
  return isRepeatable && !(await isNowShadowed(ctx, call)) ? callable : undefined;
}

/** Shadow mode may have been switched on since the first attempt. Settings that cannot be read count as on. */
async function isNowShadowed(ctx: EffectContext, call: CallView): Promise<boolean> {
  if (!isMutation(call)) return false;
  try {
    return isShadowedBy(await guardiansOver(ctx), ctx, call);
  } catch {
    return true;
  }
}

/** Ends the call with its result, or corrects its evidence if it has ended. The worker needs no lease for this. */
async function reportResult(
  tx: Transaction,
  callId: string,
  attempt: number,
  reported: CallResult,
): Promise<void> {
  const actor = findCall(tx.tree, callId);
  const attempts = actor?.getSnapshot().context.attempt ?? (await findLateCall(tx, callId))?.attempt;
  // After a replay, one attempt that applied nothing does not show that the others did not.
  const result: CallResult =
    attempts !== 1 && reported.effect === 'none'
      ? { ...reported, effect: 'unknown', summary: OTHER_ATTEMPT }
      : reported;
  if (!actor) return correctReceipt(tx, callId, result);
  tx.trySend(actor, { type: 'returned', attempt, outcome: result.outcome, result: new Payload(result) });
}

/** Calls a tool's `reconcile` or `onCancel` for a call. Throws if that does, or if the tool is gone. */
export async function askTool(
  ctx: EffectContext,
  actor: CallActor,
  method: 'reconcile' | 'onCancel',
  { memo } = openMemo(ctx.state.control.view.memo),
): Promise<unknown> {
  const { call, context } = detailsOf(ctx, actor);
  const { signal } = ctx.controller;
  const callable = await callableFor(callerOf(ctx), call);
  if (!callable) throw new Error(`The tool ${call.tool} was removed or changed.`);
  const input = (await callable.schema.parse(call)) as never;
  const waitMs = Math.max(callable.tool.timeoutMs ?? ctx.services.limits.toolTimeoutMs, LEAST_ASK_MS);
  return within(
    waitMs,
    () => callable.tool[method]?.(input, { ...context, memo, signal, attach() {} }),
    signal,
    ctx.services.env.after,
  );
}
