import { z } from 'zod';
import { DetentError } from '../../../guardrails/errors.ts';
import { checked } from '../../api/inputs.ts';
import { run } from '../../api/shapes.ts';
import type { Workflow } from '../../api/workflow.ts';
import type { CompiledWorkflow } from '../../workflow/compiled.ts';
import { compileWorkflow } from '../../workflow/define.ts';
import { Engine } from '../../workflow/engine/engine.ts';
import { decode } from '../../workflow/engine/values.ts';
import { explore as walk } from '../graph.ts';
import type { Exploration, ExploreOptions } from '../types.ts';
import { eventTypesOf, rootOf } from './chart.ts';
import { outlineOf } from './outline.ts';
import { problemsIn } from './problems.ts';
import { type Samples, WorkflowSystem } from './system.ts';

const count = z.int().positive().optional();
const optionsSchema = z
  .strictObject({
    input: z.unknown().optional(),
    events: z.array(z.looseObject({ type: z.string() })).optional(),
    outputs: z.record(z.string(), z.array(z.unknown()).min(1)).optional(),
    errors: z.record(z.string(), z.array(z.unknown())).optional(),
    invariant: z.custom((value) => typeof value === 'function', 'Expected a function').optional(),
    outline: z.boolean().optional(),
    maxStates: count,
    maxSteps: count,
    maxRepeats: count,
  })
  .refine(
    ({ outline, input, events, outputs, errors, invariant }) =>
      !outline || !(input ?? events ?? outputs ?? errors ?? invariant),
    'An outline has no data, so it takes no samples and no invariant',
  );

export async function explore(workflow: Workflow, options: ExploreOptions = {}): Promise<Exploration> {
  checked(optionsSchema, options, 'options of explore');
  const compiled = compileWorkflow(workflow);
  const outline = options.outline ? outlineOf(compiled.engine.catalog.root) : undefined;
  const system = outline
    ? new WorkflowSystem(new Engine(outline), outline, options)
    : new WorkflowSystem(compiled.engine, await samplesFor(compiled, options), options);
  const vertices = walk(system, Infinity);
  const problems = problemsIn(vertices, system);
  const paths = vertices.reduce((sum, { edges }) => sum + edges.length, 0);
  return { ok: problems.length === 0, states: vertices.length, paths, problems };
}

/** The input and the events pass the workflow's schemas, as real ones would. */
async function samplesFor(workflow: CompiledWorkflow, options: ExploreOptions): Promise<Samples> {
  const { name, callables, engine } = workflow;
  const { outputs, errors } = options;
  const stranger = Object.keys({ ...outputs, ...errors }).find((actor) => !callables.has(actor));
  if (stranger !== undefined) {
    const known = `Its actors are: ${[...callables.keys()].join(', ') || 'none'}.`;
    throw new DetentError(
      'invalid_input',
      `Workflow "${name}" has no actor "${stranger}" for samples. ${known}`,
    );
  }
  for (const [actor, samples] of Object.entries(outputs ?? {})) {
    if (callables.get(actor)?.kind !== 'agent' || samples.every(isPartOfRun)) continue;
    throw new DetentError(
      'invalid_input',
      `"${actor}" is an agent, which gives its whole run. Write a sample as { object: … } or { output: '…' }.`,
    );
  }
  const stored = await workflow.acceptInput(options.input);
  const events = options.events
    ? await Promise.all(
        options.events.map(async (event) => decode(await workflow.acceptEvent(event)) as typeof event),
      )
    : [...(workflow.events?.keys() ?? eventTypesOf(rootOf(engine.catalog.root)))].map((type) => ({ type }));
  return { input: stored ? decode(JSON.parse(stored)) : undefined, events, outputs, errors };
}

function isPartOfRun(sample: unknown): boolean {
  return (
    typeof sample === 'object' && sample !== null && Object.keys(sample).every((key) => key in run.shape)
  );
}
