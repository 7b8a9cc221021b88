import type { Effect, Tier } from './types.ts';

export const TIERS = ['low', 'mid', 'high'] as const satisfies Tier[];
export const EFFECTS = ['write', 'process', 'network', 'long-running'] as const satisfies Effect[];

export function isTier(value: unknown): value is Tier {
  return TIERS.some((tier) => tier === value);
}

/** What a tool says about itself. */
export interface ToolTraits {
  readOnly?: boolean;
  workspaceBound?: boolean;
  effects?: readonly Effect[];
}

/** The tier of a tool that declares none. */
export function derivedTier({ readOnly, workspaceBound, effects }: ToolTraits): Tier {
  if (readOnly && !effects?.includes('network')) return 'low';
  return readOnly || workspaceBound ? 'mid' : 'high';
}

/** Whether a call counts on the budget, is simulated in shadow mode and arms the ReflectGate. */
export function isMutation(call: { tier: Tier; readOnly: boolean }): boolean {
  return isMutationTier(call.tier) && !call.readOnly;
}

/**
 * The tier of an action that nobody classed. A name proves nothing, so any name is `high`; given a
 * tool's traits, it derives the tier as the runtime does.
 *
 * @example
 * const policy = (action: string) => (action === 'disable_channel' ? 'mid' : defaultToolTier(action));
 * defaultToolTier({ readOnly: true }); // 'low'
 */
export function defaultToolTier(action: string | ToolTraits): Tier {
  return derivedTier(typeof action === 'string' ? {} : action);
}

/**
 * Whether calls of this tier count as changes: `mid` and `high` do.
 *
 * @example
 * if (result.ok && isMutationTier(result.tier)) gate.afterMutation();
 */
export function isMutationTier(tier: Tier): boolean {
  return tier !== 'low';
}
