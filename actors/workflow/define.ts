import type { AnyStateMachine, ContextFrom, InputFrom } from 'xstate';
import { z } from 'zod';
import { budgetSchema } from '../../guardrails/budget.ts';
import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { ruleSchema, shadowSchema } from '../../guardrails/policy.ts';
import { describeFaults } from '../../guardrails/wording.ts';
import { nameSchema } from '../../harness/agent/agent.ts';
import { TOOL_OPTIONS } from '../../harness/tools/tool.ts';
import type { ActorOptions, StateValue, Workflow } from '../api/workflow.ts';
import { calleeOf } from './actors.ts';
import { CompiledWorkflow } from './compiled.ts';
import { Engine, isReserved } from './engine/engine.ts';
import { kindOf } from './engine/xstate.ts';

type ProvidedActors<Machine extends AnyStateMachine> = NonNullable<
  Parameters<Machine['provide']>[0]['actors']
>;

/** Types the input of `tier`, `reconcile` and the like for the actors that `setup` names. */
type OptionsByName<Actors> = { [Name in keyof Actors]?: ActorOptions<InputFrom<NonNullable<Actors[Name]>>> };

/** A workflow, with the types of its machine. */
export interface WorkflowDefinition<Machine extends AnyStateMachine> extends Workflow {
  machine: Machine;
  actors?: NoInfer<OptionsByName<ProvidedActors<Machine>>> & Record<string, object | undefined>;
  /** The stored context is an earlier version's, so it may lack fields of this one's and have others. */
  migrate?(
    stored: { value: StateValue; context: ContextFrom<Machine> & Record<string, unknown> },
    fromVersion: string | number | undefined,
  ): { value: StateValue; context: object };
}

const isFunction = (value: unknown): boolean => typeof value === 'function';
const schema = z.custom((value) => Object(value) === value, 'Expected a schema');
const NOT_FOR_ACTORS = ['name', 'input', 'execute', 'pinned', 'summarize'];
const actorOptions = TOOL_OPTIONS.filter((option) => !NOT_FOR_ACTORS.includes(option));

// Strict, since a misspelt `budget` or `tier` would otherwise switch a guardrail off in silence.
const workflowSchema = z.strictObject({
  name: nameSchema,
  machine: z.custom((value) => kindOf(value) === 'machine', 'Expected an XState 5 machine'),
  input: schema.optional(),
  events: z.record(z.string(), schema).optional(),
  actors: z
    .record(
      z.string(),
      z
        .strictObject(Object.fromEntries(actorOptions.map((option) => [option, z.unknown().optional()])))
        .optional(),
    )
    .optional(),
  rules: z.array(ruleSchema).optional(),
  budget: budgetSchema.optional(),
  shadow: shadowSchema.optional(),
  untrusted: z.array(z.string().min(1)).optional(),
  version: z.union([z.string(), z.number()]).optional(),
  migrate: z.custom(isFunction, 'Expected a function').optional(),
});

/**
 * Defines a workflow, and refuses a machine that could not run durably, naming each actor or implementation at fault.
 *
 * @example
 * const returns = defineWorkflow({ name: 'returns', machine, actors: { lookup: { readOnly: true } } });
 */
export function defineWorkflow<Machine extends AnyStateMachine>(
  workflow: WorkflowDefinition<Machine>,
): WorkflowDefinition<Machine> {
  compileWorkflow(workflow);
  return workflow;
}

const compiled = new WeakMap<Workflow, CompiledWorkflow>();

/** What steps a workflow's machine. */
export function engineOf(workflow: Workflow): Engine {
  return compileWorkflow(workflow).engine;
}

/** Checks a definition, once. */
export function compileWorkflow(workflow: Workflow): CompiledWorkflow {
  const known = compiled.get(workflow);
  if (known) return known;
  const refusal = (faults: string): DetentError => {
    const which =
      typeof workflow?.name === 'string' ? `Workflow ${JSON.stringify(workflow.name)}` : 'A workflow';
    return new DetentError('invalid_input', `${which} is defined wrongly. ${faults}`);
  };
  if (kindOf(workflow) === 'machine')
    throw refusal('It is a bare machine. Wrap it, as in defineWorkflow({ name, machine }).');
  const { error } = workflowSchema.safeParse(workflow);
  if (error) throw refusal(`${describeFaults(error.issues)}.`);
  const engine = new Engine({ ...workflow, machine: workflow.machine as AnyStateMachine });
  const faults = [...engine.catalog.faults, ...optionFaults(workflow, engine)];
  if (faults.length > 0) throw refusal(faults.join(' '));
  try {
    const result = new CompiledWorkflow(workflow, engine);
    compiled.set(workflow, result);
    return result;
  } catch (cause) {
    throw refusal(messageOf(cause));
  }
}

function* optionFaults({ actors = {}, events = {} }: Workflow, { catalog }: Engine): Generator<string> {
  for (const type of Object.keys(events).filter(isReserved)) yield `The event type "${type}" is reserved.`;
  for (const name of Object.keys(actors)) {
    const source = catalog.sources.get(name);
    if (source?.kind !== 'call') {
      yield `actors names "${name}", which is no fromPromise actor of the machine. Check its spelling.`;
    } else if (calleeOf(source.logic)) {
      yield `actors names "${name}", which is a tool or an agent. Declare that on its own definition.`;
    }
  }
}
