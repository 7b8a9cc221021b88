import { budgetSchema, capsOf, chargeOf, shortfall } from './budget.ts';
import { DetentError, type ErrorFields, errorFields, messageOf } from './errors.ts';
import { finalValue } from './generators.ts';
import { isJsonObject } from './json.ts';
import { foldName, lookalikeOf } from './normalize/names.ts';
import { unknownKeys, warnOfUnknownOptions } from './options.ts';
import { isShadowed, judge, type Verdict } from './policy.ts';
import { charged, readState, type State, transact } from './storage/state.ts';
import type { Storage } from './storage/storage.ts';
import { isMutation, isTier } from './tiers.ts';
import type { JsonObject, PolicyCall, Tier } from './types.ts';

/** Does the work. A throw or `{ ok: false }` is a failure; a `ToolError` says that nothing was applied. */
export interface ActionExecutor {
  execute(action: string, args: JsonObject): unknown;
}

/** Gets one line for each action, without its arguments. `console` and pino both fit. */
export interface ActionLogger {
  info(fields: Record<string, unknown>, message: string): unknown;
}

export interface GuardOptions {
  storage: Storage;
  executor: ActionExecutor;
  policy(action: string, args: JsonObject): Tier | Promise<Tier>;
  /** Asks a person about a `high` action. Only `true` approves. Without it, `high` is blocked. */
  approve?(action: string, args: JsonObject): boolean | Promise<boolean>;
  logger?: ActionLogger;
  /** How many `mid` and `high` actions may run in one UTC day. 100 by default. */
  dailyCap?: number;
}

export interface GuardResult {
  /** The action really ran, and succeeded. */
  ok: boolean;
  simulated: boolean;
  blocked: boolean;
  /** The action ran and failed, but may have changed something first. */
  mayHaveApplied?: true;
  tier: Tier;
  summary: string;
  /** What the executor returned. */
  data?: unknown;
}

type Ending = Partial<GuardResult> & { summary: string; thrown?: ErrorFields };
/** Either the call ends without running, or it may run, with `next` as the state that holds its charge. */
type Admission = { ending?: Ending; next?: State };

const CHARGE = chargeOf();
const OPTIONS = [
  'storage',
  'executor',
  'policy',
  'approve',
  'logger',
  'dailyCap',
] satisfies (keyof GuardOptions)[];
/** Options that `guardExecute` lacks, and that whoever wrote them relies on to hold an action back. */
const SAFEGUARD = /^(?:shadow(?:mode)?|dryrun|budget|rules|(?:needs|requires?)approval)$/;

/**
 * Runs one action behind its tier, the daily cap and shadow mode. A refusal or a failure is a result;
 * only wrong options throw. If the policy, the approver or the storage fails, the action does not run.
 *
 * @example
 * const result = await guardExecute({ storage, executor, policy, dailyCap: 30 }, 'disable_channel', { id: 5 });
 * if (!result.ok) tellModel(result.summary);
 */
export async function guardExecute(
  options: GuardOptions,
  action: string,
  args: JsonObject = {},
): Promise<GuardResult> {
  checkOptions(options);
  let tier: Tier = 'high';
  let ending: Ending;
  try {
    // Everyone gets a copy, so that what was classed and approved is exactly what runs.
    const input = structuredClone(args);
    tier = checkTier(await options.policy(action, structuredClone(input)));
    const call = { tool: action, input, tier, effects: [], readOnly: false, workspaceBound: false };
    const admission = isMutation(call) ? await admit(options, call) : {};
    ending = admission.ending ?? (await execute(options, call, admission.next?.day));
  } catch (error) {
    ending = blocked(action, `It could not be checked: ${messageOf(error)}`);
  }
  const { thrown, ...ended } = ending;
  const result = { ok: false, simulated: false, blocked: false, tier, ...ended };
  void log(options.logger, action, result, thrown);
  return result;
}

function checkOptions(options: GuardOptions): void {
  const needs = {
    'storage, with get and compareAndSet': typeof options?.storage?.compareAndSet === 'function',
    'executor, with execute': typeof options?.executor?.execute === 'function',
    'policy, a function that gives the tier': typeof options?.policy === 'function',
    'dailyCap to be a finite number, 0 or more': budgetSchema.safeParse({ actions: options?.dailyCap })
      .success,
  };
  for (const [need, isMet] of Object.entries(needs)) {
    if (!isMet) throw new DetentError('invalid_input', `guardExecute needs ${need}.`);
  }
  warnOfUnknownOptions('guardExecute', options, OPTIONS);
}

/** Why no change may run, if the options hold a safeguard that would otherwise be ignored. */
function ignoredSafeguard(options: GuardOptions): string | undefined {
  const isCap = (key: string): boolean =>
    options.dailyCap === undefined && lookalikeOf(key, ['dailyCap', 'dailyLimit', 'cap']) !== undefined;
  for (const key of unknownKeys(options, OPTIONS)) {
    if (isCap(key)) return `guardExecute has no option "${key}". The cap is dailyCap.`;
    if (SAFEGUARD.test(foldName(key)) && Reflect.get(options, key)) {
      return `guardExecute has no option "${key}". Use policy, dailyCap or setShadowMode.`;
    }
  }
  return undefined;
}

function checkTier(tier: Tier): Tier {
  if (isTier(tier)) return tier;
  throw new Error(`the policy gave ${JSON.stringify(tier)}, not low, mid or high.`);
}

function blocked(action: string, why: string): Ending {
  return { blocked: true, summary: `${action} did not run. ${why}` };
}

function verdictOn(call: PolicyCall, state: State, { dailyCap }: GuardOptions): Verdict {
  const isFree = isShadowed(state.shadow, call);
  const spent = isFree ? undefined : shortfall(CHARGE, state.used, capsOf({ actions: dailyCap }));
  return judge(call, { rules: [], granted: false, shortfall: spent });
}

async function admit(options: GuardOptions, call: PolicyCall): Promise<Admission> {
  const refuse = (why: string): Admission => ({ ending: blocked(call.tool, why) });
  const simulate: Admission = {
    ending: { simulated: true, summary: `${call.tool} was only simulated, since shadow mode is on.` },
  };

  const ignored = ignoredSafeguard(options);
  if (ignored) return refuse(ignored);

  const before = await readState(options.storage);
  const { decision, reason } = verdictOn(call, before, options);
  if (decision === 'ask') {
    if (!options.approve) return refuse(`${reason} No approve function was given.`);
    const answer: unknown = await options.approve(call.tool, structuredClone(call.input));
    if (answer !== true) return refuse('It was not approved.');
  } else if (decision !== 'allow') {
    return refuse(reason);
  }
  // What was approved as a rehearsal stays one, even if shadow mode has been switched off since.
  if (isShadowed(before.shadow, call)) return simulate;

  return transact(options.storage, (state) => {
    if (isShadowed(state.shadow, call)) return simulate;
    const verdict = verdictOn(call, state, options);
    return verdict.decision === 'block' ? refuse(verdict.reason) : { next: charged(state, CHARGE, 1) };
  });
}

async function execute(options: GuardOptions, call: PolicyCall, chargedDay?: string): Promise<Ending> {
  try {
    const data = await finalValue(options.executor.execute(call.tool, call.input));
    if (!isJsonObject(data) || data.ok !== false) {
      return { ok: true, summary: `${call.tool} succeeded.`, data };
    }
    return { mayHaveApplied: true, summary: `${call.tool} ran, and reported a failure.`, data };
  } catch (error) {
    const thrown = errorFields(error);
    if (!isToolError(error)) {
      const summary = `${call.tool} failed, and may have been applied: ${thrown.error}`;
      return { mayHaveApplied: true, summary, thrown };
    }
    if (chargedDay) await release(options.storage, chargedDay);
    return { summary: `${call.tool} failed, and applied nothing: ${thrown.error}`, thrown };
  }
}

/** By name, since the class comes with the root entry, which needs Node. */
function isToolError(thrown: unknown): boolean {
  try {
    return thrown instanceof Error && thrown.name === 'ToolError';
  } catch {
    return false;
  }
}

async function release(storage: Storage, day: string): Promise<void> {
  try {
    await transact(storage, (state) => (state.day === day ? { next: charged(state, CHARGE, -1) } : {}));
  } catch {
    // The charge stays, which errs on the safe side, and the caller still learns how the action ended.
  }
}

async function log(
  logger: ActionLogger | undefined,
  action: string,
  result: GuardResult,
  thrown?: ErrorFields,
): Promise<void> {
  const { data: _data, summary, ...fields } = result;
  try {
    await logger?.info({ action, ...fields, ...thrown }, summary);
  } catch {
    // A caller who got a throw for an action that ran might run it again.
  }
}
