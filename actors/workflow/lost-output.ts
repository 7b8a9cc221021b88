// A person who says that a lost call was applied may not think of its output, which the machine may need.
import { DetentError } from '../../guardrails/errors.ts';
import type { Transaction } from '../runs/services.ts';
import { openRequestOf } from '../runs/view.ts';
import { CompiledWorkflow } from './compiled.ts';
import { progressOf } from './progress.ts';

/**
 * Throws if the machine would throw at an `onDone` with no output, since a failed run cannot be taken back. The step
 * is only tried, and nothing of it is kept. A process that lacks the workflow cannot tell.
 */
export function checkNeedsNoOutput(tx: Transaction, requestId: string): void {
  const { definitions, limits } = tx.services;
  const workflow = definitions.get(tx.state.key.agent);
  const { machine, invocations } = progressOf(tx);
  const call = tx.view.calls.values().find((each) => openRequestOf(each)?.id === requestId);
  const invocation = call?.request?.type === 'unknown_outcome' && invocations[call.id];
  if (!(workflow instanceof CompiledWorkflow) || !machine || !invocation) return;
  if (workflow.engine.fit(machine).type !== 'same') return;

  const input = { type: 'output', key: invocation.key, output: undefined } as const;
  const step = workflow.engine.step(machine, input, { now: tx.now(), limits });
  if (step.status !== 'failed' || step.failure.code !== 'machine_error') return;
  throw new DetentError(
    'invalid_input',
    `The request still waits. Give the output that ${invocation.actor} would have returned. Without one: ${step.failure.message}`,
  );
}
