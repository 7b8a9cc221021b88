import { z } from 'zod';
import { planCard } from '../../guardrails/goals.ts';
import { reflectCard, thinkCard } from '../../guardrails/reflect.ts';
import type { Registry } from '../registry/registry.ts';
import { compileSchema, type Schema } from '../schemas/schema.ts';

const search = z.object({ query: z.string().min(1) });

/** The Planner's own actions. They never pass through Policy. */
export const CONTROLS = {
  think: { description: 'Optional checklist before a risky step.', input: thinkCard },
  reflect: { description: 'Report what your changes did.', input: reflectCard },
  plan: {
    description:
      'Track goals of multi-part tasks. ' +
      'covered needs evidence ids, dropped a reason; answered means by your answer.',
    input: planCard,
  },
  ask_user: {
    description: 'Ask, and end your turn.',
    input: z.object({ question: z.string().min(1) }),
  },
  retrieve: { description: 'Search the knowledge base.', input: search },
  find_tools: { description: 'Find more tools, if none fits.', input: search },
  read_evidence: {
    description: 'Read or search a shortened result',
    input: z.object({
      id: z.string(),
      query: z.string().max(1000).optional(),
      offset: z.int().nonnegative().optional(),
      limit: z.int().positive().optional(),
    }),
  },
};

export type ControlName = keyof typeof CONTROLS;
export type ControlInput<Name extends ControlName> = z.infer<(typeof CONTROLS)[Name]['input']>;

export function describeControl(name: ControlName, shownChars: number): string {
  const { description } = CONTROLS[name];
  return name === 'read_evidence' ? `${description}, up to ${shownChars} characters.` : description;
}

/** A user's tool keeps its name, so it is the control tool that steps aside. */
export function controlAlias(control: string, registry: Registry | undefined): string {
  let name = control;
  while (registry?.get(name)) name = `detent_${name}`;
  return name;
}

const schemas = new Map<ControlName, Schema>();

export function controlSchema(name: ControlName): Schema {
  let schema = schemas.get(name);
  if (!schema) schemas.set(name, (schema = compileSchema(CONTROLS[name].input)));
  return schema;
}
