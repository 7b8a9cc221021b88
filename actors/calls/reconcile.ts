// Settling a write whose result was lost.
import { errorFields } from '../../guardrails/errors.ts';
import { openMemo } from '../../harness/tools/memo.ts';
import { storable } from '../../harness/tools/storable.ts';
import type { Reconciliation } from '../../harness/tools/tool.ts';
import { Payload } from '../../machines/meta.ts';
import type { Change, EffectContext } from '../runs/services.ts';
import { type CallActor, callOf } from './call.ts';
import { settledBy } from './evidence.ts';
import { askTool } from './execute.ts';
import { resultFilterOf } from './result-hook.ts';

export async function reconcile(ctx: EffectContext, actor: CallActor): Promise<Change> {
  const { services, controller } = ctx;
  const call = callOf(ctx, actor.getSnapshot().context.id);
  const filter = resultFilterOf(ctx, call);
  const opened = openMemo(ctx.state.control.view.memo);
  const askedAt = services.env.now();
  let found: Reconciliation | undefined;
  try {
    found = (await askTool(ctx, actor, 'reconcile', opened)) as Reconciliation | undefined;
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
  const given =
    found?.outcome === 'applied' ? storable(found.output, services.limits.resultBytes) : undefined;
  const output = filter ? await filter.output(given) : given;
  const result =
    outcome === 'unknown'
      ? undefined
      : new Payload({ ...settledBy('reconcile', outcome, output), memo: opened.changes() });
  return (tx) => {
    const current = ctx.actorIn<CallActor>(tx);
    if (current) tx.send(current, { type: 'reconciled', askedAt, outcome, result });
  };
}
