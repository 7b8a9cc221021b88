// `detent/testing`. The two proofs load the runtime only when they are called, so `scriptedModel` stays light.
import type { Workflow } from '../api/workflow.ts';
import type { CrashReport, CrashTestOptions, Exploration, ExploreOptions } from './types.ts';

export { scriptedModel } from '../../harness/models/scripted.ts';

export type { Script, ScriptedModel, ScriptedReply, ScriptedRequest } from '../../harness/models/scripted.ts';
export type { CrashReport, CrashTestOptions, Exploration, ExploreOptions } from './types.ts';

/**
 * Runs a scenario on the real runtime, and then again with a crash on each side of each of its commits.
 *
 * @example
 * const { failures } = await crashTest({
 *   setup() {
 *     const bank = fakeBank();
 *     return { definition: supportFor(bank), check: () => assert(bank.refunds.length <= 1) };
 *   },
 *   input: 'Refund order 7',
 * });
 */
export async function crashTest(options: CrashTestOptions): Promise<CrashReport> {
  return (await import('./crash/crash-test.ts')).crashTest(options);
}

/**
 * Walks a workflow's machine through every result of its calls, every timer and every sample event. It makes no call.
 *
 * @example
 * const { problems } = await explore(returns, { input, events: [{ type: 'parcel.arrived' }] });
 */
export async function explore(workflow: Workflow, options?: ExploreOptions): Promise<Exploration> {
  return (await import('./explore/explore.ts')).explore(workflow, options);
}
