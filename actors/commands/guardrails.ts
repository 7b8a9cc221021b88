import { usageOf } from '../../guardrails/budget.ts';
import { checked, type GuardrailsPatch, guardrailsPatch, name } from '../api/inputs.ts';
import type { Guardrails } from '../api/shapes.ts';
import { decodeSettings, guardrailsInForce, mergeBudgets, type Settings } from '../calls/settings.ts';
import { definitionNamed, type Services } from '../runs/services.ts';
import { encode, isCorrupt } from '../stores/format.ts';

export async function getGuardrails(services: Services, agent: string, tenant?: string): Promise<Guardrails> {
  const { definition } = definitionNamed(services, agent);
  const { shadow, budget, day, spent } = await guardrailsInForce(
    services,
    definition,
    checked(name.optional(), tenant, 'tenant'),
  );
  return { shadow, budget, day, used: usageOf(spent) };
}

export async function setGuardrails(
  services: Services,
  agent: string,
  given: GuardrailsPatch,
): Promise<Guardrails> {
  const compiled = definitionNamed(services, agent);
  const { shadow, budget } = checked(guardrailsPatch, given, 'guardrails');
  if (Array.isArray(shadow)) compiled.checkToolNames(shadow, 'to put in shadow mode');
  for (;;) {
    const stored = await services.store.settings(agent);
    const isReplaced = shadow !== undefined && budget !== undefined && isCorrupt('settings', stored);
    const next: Settings = isReplaced ? {} : decodeSettings(stored, agent);
    if (shadow !== undefined) next.shadow = shadow ?? undefined;
    if (budget !== undefined) next.budget = budget ? mergeBudgets(next.budget, budget) : undefined;
    if (await services.store.setSettings(agent, stored, encode('settings', next)))
      return getGuardrails(services, agent);
  }
}
