import { z } from 'zod';
import { planCard } from '../../guardrails/goals.ts';
import { reflectCard, thinkCard } from '../../guardrails/reflect.ts';
import type { Registry } from '../registry/registry.ts';
import { compileSchema, type Schema } from '../schemas/schema.ts';

const search = z.object({ query: z.string().min(1) });

/** The Planner's own actions. They never pass through Policy. */
export const CONTROLS = {
  think: {
    description: 'Set out your reasoning before a risky or unclear step. Optional.',
    input: thinkCard,
  },
  reflect: {
    description:
      'Review what your changes did, once you have their results. Required before you answer. ' +
      'If the task is done, put your reply in answer.',
    input: reflectCard,
  },
  plan: {
    description:
      'Declare or update the goals of a task with several parts. You cannot answer while one is open. ' +
      'When you close the last, put your reply in answer.',
    input: planCard,
  },
  ask_user: {
    description: 'End your turn with a question, when you cannot go on without the reply.',
    input: z.object({ question: z.string().min(1) }),
  },
  retrieve: {
    description: 'Search the knowledge base. Gives passages with their sources.',
    input: search,
  },
  find_tools: {
    description: 'Search for more tools, when none that you see fits. Those found can be called next.',
    input: search,
  },
  read_evidence: {
    description: 'Read a shortened result, or search it for query.',
    input: z.object({
      id: z.string().describe('Such as e3'),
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
  return name === 'read_evidence' ? `${description} At most ${shownChars} characters a call.` : description;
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
