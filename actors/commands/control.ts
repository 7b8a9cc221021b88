// What a person can do to a run, besides answering its requests. Each is a message to the run's session.
import { DetentError } from '../../guardrails/errors.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import { checked, type GoalInput, type Steer, steer as steerSchema } from '../api/inputs.ts';
import { checkSize } from '../api/limits.ts';
import { deliver } from '../kernel/deliver.ts';
import { findRow } from '../runs/rows.ts';
import type { Worker } from '../runs/services.ts';
import { filterSteer } from './hooks.ts';

/** A process that does not know the agent cannot tell, and takes the goals on trust. */
export function checkRequired(agent: CompiledAgent | undefined, goals: GoalInput[]): void {
  const required = goals.flatMap((goal) => (typeof goal === 'string' ? [] : (goal.requires ?? [])));
  agent?.checkToolNames(required, 'for a goal to require');
}

export async function steerRun(worker: Worker, runId: string, given: Steer): Promise<void> {
  const { services } = worker;
  const { message, goals = [] } = checked(steerSchema, given, 'steer');
  if (!message?.trim() && goals.length === 0) {
    throw new DetentError('invalid_input', 'A steer needs a message, or goals.');
  }
  if (message) checkSize(message, 'The message', services.limits, 'inputBytes');
  const { run } = await findRow(services, runId);
  checkRequired(services.agents.get(run.agent), goals);
  const steer = await filterSteer(services, run, { type: 'steer', runId, message, goals });
  await deliver(worker, run.sessionId, steer);
}

export async function controlRun(
  worker: Worker,
  runId: string,
  type: 'pause' | 'resume' | 'cancel',
): Promise<void> {
  const { run } = await findRow(worker.services, runId);
  await deliver(worker, run.sessionId, { type, runId });
}
