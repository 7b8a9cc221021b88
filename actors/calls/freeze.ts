// A call is frozen with a digest of its arguments. It can outlive the code that it was made for, so this file
// also says whether it may still use a tool.
import { isDeepStrictEqual } from 'node:util';
import { atOnce } from '../../guardrails/policy.ts';
import { derivedTier, isTier, TIERS } from '../../guardrails/tiers.ts';
import type { Json, Scope, Tier } from '../../guardrails/types.ts';
import type { Registered } from '../../harness/registry/registry.ts';
import type { Frozen } from '../../harness/schemas/schema.ts';
import type { Callable } from '../../harness/tools/invocation.ts';
import type { Tool } from '../../harness/tools/tool.ts';
import type { Dispatch } from '../../machines/tool-call-types.ts';
import type { FrozenCall } from '../journal/entries.ts';
import { digestOf } from '../environment.ts';
import type { Caller } from '../runs/services.ts';

export function callDigest(tool: string, { input, transformed }: Frozen): string {
  return digestOf(transformed === undefined ? [tool, input] : [tool, input, transformed]);
}

/** Until Policy has asked a tool's `tier` function, the call counts as `high`. */
export function declaredTier(tool: Tool): Tier {
  return typeof tool.tier === 'function' ? 'high' : (tool.tier ?? derivedTier(tool));
}

/**
 * The tool that a call was frozen for, or nothing if that tool is gone. A tool is the same if its name,
 * `version` and `readOnly` are, and its schema either is unchanged or parses the input to the same value.
 */
export async function toolOf({ registry }: Caller, call: FrozenCall): Promise<Registered | undefined> {
  const registered = registry.get(call.tool);
  if (!registered || (registered.tool.readOnly === true) !== call.readOnly) return undefined;
  // An unchanged schema is not asked again, since a transform that reads the clock would give another value.
  if (registered.fingerprint === call.fingerprint) return registered;
  // Format 1 has the version only inside the fingerprint, so from here on its calls count as unversioned.
  if (registered.tool.version !== call.version) return undefined;
  const parsed = await registered.schema.accept(call.input);
  const isSameValue =
    parsed.ok && parsed.isRemade === call.isRemade && isDeepStrictEqual(valueOf(parsed), valueOf(call));
  return isSameValue ? registered : undefined;
}

/** A refinement or a transform that a redeploy added does not show in the fingerprint, which is of JSON Schema. */
export async function stillParses({ schema }: Registered, call: FrozenCall): Promise<boolean> {
  const parsed = await schema.accept(call.input);
  return parsed.ok && (parsed.transformed === undefined) === (call.transformed === undefined);
}

/** What the tool receives, as JSON. */
export function valueOf({ input, transformed = input }: Frozen): Json {
  return transformed;
}

/** Throws if the tool's `tier` function does, or gives something that is no tier. */
export async function tierOf({ tool, schema }: Callable, call: Frozen, scope: Scope): Promise<Tier> {
  if (typeof tool.tier !== 'function') return declaredTier(tool);
  const tier = atOnce('tier', tool.tier((await schema.parse(call)) as never, scope));
  if (!isTier(tier)) throw new Error(`The tier function gave ${String(tier)}, and not low, mid or high.`);
  return tier;
}

/**
 * Whether Policy's verdict at dispatch still covers the tool. Policy is not asked again for a replay, so a
 * tool that has since declared a higher tier or a further effect must not run on the old verdict.
 */
export async function isCoveredBy(
  dispatch: Dispatch,
  callable: Callable,
  call: Frozen,
  scope: Scope,
): Promise<boolean> {
  const { effects = [] } = callable.tool;
  const { effects: allowed = effects } = dispatch;
  const tier = await tierOf(callable, call, scope).catch(() => undefined);
  return (
    tier !== undefined &&
    TIERS.indexOf(tier) <= TIERS.indexOf(dispatch.tier) &&
    effects.every((effect) => allowed.includes(effect))
  );
}
