// The way from a promise actor to a call, and from that call's end back to the machine.
import { DetentError } from '../../guardrails/errors.ts';
import { isJsonObject, jsonCopy } from '../../guardrails/json.ts';
import type { Json } from '../../guardrails/types.ts';
import { delegateOf } from '../../harness/agent/as-tool.ts';
import type { CallResult } from '../../harness/tools/evidence.ts';
import { CRASH_LOOP } from '../../machines/agent-loop.ts';
import { checkedJson } from '../api/limits.ts';
import { callOf, findCall } from '../calls/call.ts';
import { type EndingFact, recordEnding, recordInvalid } from '../calls/evidence.ts';
import { callDigest, declaredTier } from '../calls/freeze.ts';
import { judgeCalls } from '../calls/policy.ts';
import type { EntryOf, FrozenCall } from '../journal/entries.ts';
import { failRun, missing } from '../runs/active-run.ts';
import type { Transaction } from '../runs/services.ts';
import type { Callable, CompiledWorkflow } from './compiled.ts';
import type { Step } from './engine/engine.ts';
import {
  type Invocation,
  isGoingOn,
  progressOf,
  type Result,
  updateProgress,
  type WorkflowActor,
} from './progress.ts';
import { argumentsOfPromise } from './promises.ts';

const ARGUMENTS: Record<Callable['kind'], (input: unknown) => unknown> = {
  tool: (input) => input ?? {},
  agent: (input) => ({ task: typeof input === 'string' ? input : JSON.stringify(input) }),
  promise: argumentsOfPromise,
};

/** Fixes a call's arguments. One with a `problem` has no digest, and never gets an actor. */
async function freeze(
  tx: Transaction,
  { registry }: CompiledWorkflow,
  { kind, tool }: Callable,
  given: unknown,
): Promise<{ call: FrozenCall; problem?: string }> {
  const { env, limits } = tx.services;
  const { name, schema, fingerprint } = registry.get(tool.name) ?? missing(`tool ${tool.name}`);
  const call = {
    id: `call_${env.id()}`,
    tool: name,
    readOnly: tool.readOnly === true,
    tier: declaredTier(tool),
  };
  let input: Json;
  try {
    input = checkedJson(ARGUMENTS[kind](given), 'The input', limits, 'argumentBytes');
  } catch (error) {
    if (!(error instanceof DetentError)) throw error;
    return { call: { ...call, input: {} }, problem: error.message };
  }
  if (!isJsonObject(input))
    return { call: { ...call, input: {} }, problem: 'The input must be an object of arguments.' };
  const accepted = kind === 'promise' ? { ok: true as const, input } : await schema.accept(input);
  if (!accepted.ok) return { call: { ...call, input }, problem: accepted.problem };
  const { ok: _ok, ...frozen } = accepted;
  const origin = {
    fingerprint,
    version: tool.version,
    delegates: delegateOf(tool) && true,
    leavesNoDoubt: kind === 'promise' || undefined,
    // A parent may be a model, which could start the workflow again to get around a rejection.
    mayAskAgain: !tx.state.profile.ancestors || undefined,
  } as const;
  return { call: { ...call, ...frozen, ...origin, digest: callDigest(name, frozen) } };
}

/** Journals the calls that a step started, and gives the valid ones. The others go straight back as errors. */
export async function freezeCalls(
  tx: Transaction,
  workflow: CompiledWorkflow,
  started: Step['started'],
): Promise<FrozenCall[]> {
  if (started.length === 0) return [];
  const frozen = [];
  for (const { key, actor, input } of started) {
    const callable = workflow.callables.get(actor) ?? missing(`actor ${actor}`);
    frozen.push({
      invocation: { key, actor, kind: callable.kind },
      ...(await freeze(tx, workflow, callable, input)),
    });
  }
  tx.write({ type: 'frozen', calls: frozen.map(({ call }) => call) });

  const invocations = { ...progressOf(tx).invocations };
  const results = [...progressOf(tx).results];
  for (const { call, problem, invocation } of frozen) {
    if (problem === undefined) {
      invocations[call.id] = invocation;
    } else {
      recordInvalid(tx, call, problem);
      const message = `The input of ${call.tool} is invalid. ${problem}`;
      results.push({ ...invocation, at: tx.now(), error: { outcome: 'invalid', message } });
    }
  }
  updateProgress(tx, { invocations, results });
  return frozen.flatMap(({ call }) => (call.digest ? call : []));
}

export async function judgeNext(tx: Transaction, chart: WorkflowActor): Promise<void> {
  const { id = '' } = chart.getSnapshot().context.calls.find((call) => call.needsVerdict) ?? {};
  const [verdict] = (await judgeCalls(tx, [findCall(tx.tree, id) ?? missing(`call ${id}`)])) ?? [];
  if (verdict) tx.send(chart, { type: 'judged', verdict });
}

/** Records a call's evidence, and keeps its result for the machine's next step. It needs no definition. */
export function takeEnding(tx: Transaction, fact: EndingFact): void {
  const { [fact.id]: invocation, ...invocations } = progressOf(tx).invocations;
  const { tool } = callOf(tx, fact.id);
  // Only an agent counts repeated results, and the count would grow with a long run.
  recordEnding(tx, fact, () => ({ resultHash: undefined }));
  const ended = callOf(tx, fact.id).ended ?? missing(`evidence of call ${fact.id}`);
  if (!invocation || !isGoingOn(tx)) return;
  if (ended.own?.terminal) return failRun(tx, 'tool_terminal', `${tool}: ${ended.error}`);
  // `onError` could make the call again, and with it kill the next worker.
  if (fact.isOutOfAttempts)
    return failRun(tx, CRASH_LOOP.code, `The worker died during every attempt of ${tool}.`);
  const result = { ...invocation, at: tx.now(), ...outcomeOf(invocation, ended, fact.result?.value) };
  updateProgress(tx, { invocations, results: [...progressOf(tx).results, result] satisfies Result[] });
}

function outcomeOf(
  { kind }: Invocation,
  { outcome, summary, error, mayHaveApplied }: EntryOf<'call.ended'>,
  result: CallResult | undefined,
): { output?: Json } | Pick<Extract<Result, { error: unknown }>, 'error'> {
  if (outcome === 'simulated') return { output: jsonCopy({ simulated: true, preview: result?.output }) };
  if (outcome === 'succeeded')
    return { output: kind === 'agent' ? jsonCopy(result?.childRun) : result?.output };
  return { error: { message: error ?? summary, ...result?.thrown, outcome, mayHaveApplied } };
}
