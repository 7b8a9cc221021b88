import { usageOf } from '../../guardrails/budget.ts';
import { checked, type GuardrailsPatch, guardrailsPatch, name } from '../api/inputs.ts';
import type { Guardrails } from '../api/shapes.ts';
import { decodeSettings, guardrailsInForce, mergeBudgets, type Settings } from '../calls/settings.ts';
import { definitionNamed, type Services } from '../runs/services.ts';
import { encode, isCorrupt } from '../stores/format.ts';

const MOST_TENANTS = 50;

export async function getGuardrails(services: Services, agent: string, tenant?: string): Promise<Guardrails> {
  const { definition } = definitionNamed(services, agent);
  const { shadow, budget, day, spent } = await guardrailsInForce(
    services,
    definition,
    checked(name.optional(), tenant, 'tenant'),
  );
  const { store } = services;
  const names = tenant === undefined ? await store.spenders(agent, day, MOST_TENANTS) : [];
  const tenants = await Promise.all(
    names.map(async (tenant) => ({ tenant, used: usageOf(await store.spent({ agent, tenant }, day)) })),
  );
  return { shadow, budget, day, used: usageOf(spent), ...(tenants.length > 0 && { tenants }) };
}

export async function setGuardrails(
  services: Services,
  agent: string,
  given: GuardrailsPatch,
): Promise<Guardrails> {
  const compiled = definitionNamed(services, agent);
  const { shadow, budget } = checked(guardrailsPatch, given, 'guardrails');
  for (;;) {
    const stored = await services.store.settings(agent);
    const isReplaced = shadow !== undefined && budget !== undefined && isCorrupt('settings', stored);
    const next: Settings = isReplaced ? {} : decodeSettings(stored, agent);
    // A name that is stored already may be that of a tool which has since been removed.
    const known = new Set(Array.isArray(next.shadow) ? next.shadow : []);
    const added = Array.isArray(shadow) ? shadow.filter((tool) => !known.has(tool)) : [];
    compiled.checkToolNames(added, 'to put in shadow mode');
    if (shadow !== undefined) next.shadow = shadow ?? undefined;
    if (budget !== undefined) next.budget = budget ? mergeBudgets(next.budget, budget) : undefined;
    if (await services.store.setSettings(agent, stored, encode('settings', next)))
      return getGuardrails(services, agent);
  }
}
