// The guardrails that can be changed at run time: stored settings over the agent's definition.
import { type Counters, DEFAULT_ACTIONS, dayOf } from '../../guardrails/budget.ts';
import type { Budget } from '../../guardrails/types.ts';
import type { Caller, Services } from '../runs/services.ts';
import { CorruptError, decode } from '../stores/format.ts';

export interface Settings {
  shadow?: boolean | string[];
  budget?: Budget;
}

export interface InForce {
  /** The stored text, for a commit to check that it still stands. */
  stored: string;
  shadow: boolean | string[];
  budget: Required<Budget>;
  day: string;
  spent: Counters;
}

/** Settings that cannot be read are an error, so the guardrails fail closed. */
export function decodeSettings(stored: string, agent: string): Settings {
  const what = `The record of the guardrails of agent "${agent}"`;
  try {
    return stored === '' ? {} : decode<Settings>('settings', stored, what);
  } catch (error) {
    if (!(error instanceof CorruptError)) throw error;
    throw new CorruptError(what, error, 'Replace it by setting both shadow and budget.');
  }
}

export function mergeBudgets(base: Budget = {}, over: Budget = {}): Budget {
  return {
    actions: over.actions ?? base.actions,
    amounts: { ...base.amounts, ...over.amounts },
    timeZone: over.timeZone ?? base.timeZone,
  };
}

export async function guardrailsInForce(
  { store, env }: Services,
  agent: Caller['definition'],
  tenant: string | undefined,
): Promise<InForce> {
  const stored = await store.settings(agent.name);
  const settings = decodeSettings(stored, agent.name);
  const shadow = settings.shadow ?? agent.shadow ?? false;
  const {
    actions = DEFAULT_ACTIONS,
    amounts = {},
    timeZone = 'UTC',
  } = mergeBudgets(agent.budget, settings.budget);
  const day = dayOf(env.now(), timeZone);
  const spent = await store.spent({ agent: agent.name, tenant }, day);
  return {
    stored,
    shadow: typeof shadow === 'boolean' ? shadow : [...shadow],
    budget: { actions, amounts, timeZone },
    day,
    spent,
  };
}
