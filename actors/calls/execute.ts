import { errorFields } from '../../guardrails/errors.ts';
import { isShadowed } from '../../guardrails/policy.ts';
import { isMutation } from '../../guardrails/tiers.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import type { CallResult } from '../../harness/tools/evidence.ts';
import { type Attempt, type Callable, invoke } from '../../harness/tools/invocation.ts';
import { openMemo } from '../../harness/tools/memo.ts';
import { retrievalOf } from '../../harness/agent/retrieval.ts';
import { storable } from '../../harness/tools/storable.ts';
import type { Reconciliation, ToolContext } from '../../harness/tools/tool.ts';
import { within } from '../../harness/tools/within.ts';
import type { CallContext, Loss } from '../../machines/tool-call.ts';
import { correctReceipt } from './correction.ts';
import { isCoveredBy, toolOf } from './freeze.ts';
import { guardrailsInForce } from './settings.ts';
import type { Transaction } from '../runs/services.ts';
import { Payload } from '../../machines/meta.ts';
import { agentOf, scopeOf } from '../runs/active-run.ts';
import type { Spending } from '../stores/store.ts';
import { spend } from './budget.ts';
import { type CallActor, callOf, findCall } from './call.ts';
import { previewOf } from './requests.ts';
import type { CallView } from '../runs/view.ts';
import type { Change, EffectContext } from '../runs/services.ts';
import { inSpan } from '../runs/telemetry.ts';

async function callableFor(agent: CompiledAgent, call: CallView): Promise<Callable | undefined> {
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
const LEAST_RECONCILE_MS = 10_000;

/** The intent is stored, with its reservation, by the commit that starts the attempt. */
export function recordIntent(
  tx: Transaction,
  { id, attempt, charge }: { id: string; attempt: number; charge?: Payload<Spending> },
): void {
  const { tool, input, readOnly } = callOf(tx, id);
  if (charge) spend(tx, charge.value, 1);
  const own = charge && { reserved: { day: charge.value.day, amounts: charge.value.amounts } };
  tx.write({ type: 'call.started', callId: id, tool, input, attempt, own });
  if (!readOnly) tx.staged.sync = true;
}

/** Shadow mode's stand-in for running the tool. */
export async function simulate(tx: Transaction, actor: CallActor): Promise<void> {
  const call = callOf(tx, actor.getSnapshot().context.id);
  reportResult(tx, call.id, 1, {
    outcome: 'simulated',
    output: await previewOf(tx, call, await toolOf(agentOf(tx), call)),
    summary: 'Shadow mode is on, so the call did not run and changed nothing.',
  });
}

export async function execute(ctx: EffectContext, actor: CallActor): Promise<Change> {
  const { services, controller, mayStart } = ctx;
  const { call, context, timeoutMs } = detailsOf(ctx, actor);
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
        const outcome = 'loss' in result ? result.loss : result.result.outcome;
        return { 'error.type': outcome === 'succeeded' ? undefined : outcome };
      },
    },
    async () => {
      // A replay that cannot run is reported as lost, not failed: the first attempt may have applied.
      if (!callable) return attempt > 1 ? { loss } : { result: GONE };
      if (leftMs <= 0) return { result: TOO_LATE };
      const { resultBytes } = services.limits;
      const { tool, schema } = callable;
      const running = invoke({
        tool,
        schema,
        frozen: call,
        context: { ...context, memo },
        timeoutMs: leftMs,
        resultBytes,
        logger: services.logger,
        controller,
        mayStart,
        after: services.env.after,
      });
      return agentOf(ctx).registry.track(call.tool, running);
    },
  );

  const report = (tx: Transaction, result: CallResult): void =>
    reportResult(tx, call.id, attempt, { ...result, memo: changes() });
  if ('result' in ended) return (tx) => report(tx, ended.result);
  void ended.late?.then((result) => {
    if (!result || call.readOnly) return;
    ctx.deliverLate((tx) => {
      // A late throw must not end a call that is in doubt: `reconcile` or a person still has to settle it.
      if (result.effect !== 'unknown' || !findCall(tx.tree, call.id)) report(tx, result);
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
  const callable = await callableFor(agentOf(ctx), call);
  if (!callable || call.retrieval) return callable;
  if (!dispatch || !(await isCoveredBy(dispatch, callable, call, scopeOf(ctx.state)))) return undefined;
  if (attempt === 1) return callable;
  const isRepeatable = call.readOnly || callable.tool.idempotent === true;
  return isRepeatable && !(await isNowShadowed(ctx, call)) ? callable : undefined;
}

/** Shadow mode may have been switched on since the first attempt. Settings that cannot be read count as on. */
async function isNowShadowed(ctx: EffectContext, call: CallView): Promise<boolean> {
  if (!isMutation(call)) return false;
  const inForce = await guardrailsInForce(ctx.services, agentOf(ctx).definition, ctx.state.key.tenant).catch(
    () => undefined,
  );
  return !inForce || isShadowed(inForce.shadow, call);
}

/** Ends the call with its result, or corrects its evidence if it has ended. The worker needs no lease for this. */
function reportResult(tx: Transaction, callId: string, attempt: number, reported: CallResult): void {
  const actor = findCall(tx.tree, callId);
  const attempts = actor?.getSnapshot().context.attempt ?? tx.view.awaitingLateResult.get(callId)?.attempt;
  // After a replay, one attempt that applied nothing does not show that the others did not.
  const result: CallResult =
    attempts !== 1 && reported.effect === 'none'
      ? { ...reported, effect: 'unknown', summary: OTHER_ATTEMPT }
      : reported;
  if (!actor) return correctReceipt(tx, callId, result);
  tx.trySend(actor, { type: 'returned', attempt, outcome: result.outcome, result: new Payload(result) });
}

export async function reconcile(ctx: EffectContext, actor: CallActor): Promise<Change> {
  const { services, controller } = ctx;
  const { call, context, timeoutMs } = detailsOf(ctx, actor);
  const { memo, changes } = openMemo(ctx.state.control.view.memo);
  const askedAt = services.env.now();
  let found: Reconciliation | undefined;
  try {
    const callable = await callableFor(agentOf(ctx), call);
    const input = (await callable?.schema.parse(call)) as never;
    const toolContext = { ...context, memo, signal: controller.signal, attach: () => {} };
    const waitMs = Math.max(timeoutMs, LEAST_RECONCILE_MS);
    found = await within(waitMs, () => callable?.tool.reconcile?.(input, toolContext), controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) {
      services.logger.warn(
        { callId: call.id, tool: call.tool, ...errorFields(error) },
        'reconcile failed, so it cannot tell.',
      );
    }
  }

  const outcome =
    found?.outcome === 'applied' || found?.outcome === 'not_applied' ? found.outcome : 'unknown';
  const output =
    found?.outcome === 'applied' ? storable(found.output, services.limits.resultBytes) : undefined;
  const result =
    outcome === 'unknown'
      ? undefined
      : new Payload({ ...settledBy('reconcile', outcome, output), memo: changes() });
  return (tx) => {
    const current = ctx.actorIn<CallActor>(tx);
    if (current) tx.send(current, { type: 'reconciled', askedAt, outcome, result });
  };
}

const SOURCES = { person: 'A person', reconcile: "The tool's own check" };

/** The result of a lost call, as a person or `reconcile` reported it. `output` is what they found. */
export function settledBy(
  source: keyof typeof SOURCES,
  outcome: 'applied' | 'not_applied',
  output: CallResult['output'],
): CallResult {
  const confirmed = `Its result was lost. ${SOURCES[source]} confirmed that it was`;
  return outcome === 'applied'
    ? { outcome: 'succeeded', output, source, summary: `${confirmed} applied.` }
    : { outcome: 'failed', effect: 'none', output, source, summary: `${confirmed} not applied.` };
}
