import type { AnyEventObject } from 'xstate';
import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { jsonCopy } from '../../guardrails/json.ts';
import type { JsonObject } from '../../guardrails/types.ts';
import { quoted } from '../../guardrails/wording.ts';
import { DEFAULT_AGENT_LIMITS } from '../../harness/agent/agent.ts';
import { agentAsTool, mayHaveTool } from '../../harness/agent/as-tool.ts';
import { Registry } from '../../harness/registry/registry.ts';
import { fromJsonSchema, isOfALibrary } from '../../harness/schemas/json-schema.ts';
import { fromStandard } from '../../harness/schemas/standard.ts';
import type { Validation, Validator } from '../../harness/schemas/types.ts';
import type { Tool } from '../../harness/tools/tool.ts';
import { within } from '../../harness/tools/within.ts';
import type { Workflow, WorkflowSchema } from '../api/workflow.ts';
import type { Caller } from '../runs/services.ts';
import { calleeOf } from './actors.ts';
import type { Engine } from './engine/engine.ts';
import { encode } from './engine/values.ts';
import { promiseAsTool } from './promises.ts';

/** What stands behind one of the machine's promise actors. It decides the form of a call's input and output. */
export interface Callable {
  kind: 'tool' | 'agent' | 'promise';
  tool: Tool;
}

/** A schema can hold the user's own code. */
const VALIDATION_WAIT_MS = 5000;

/** A workflow's definition, with its machine analysed and a tool for each promise actor. */
export class CompiledWorkflow implements Caller {
  readonly name: string;
  readonly definition: Workflow;
  readonly engine: Engine;
  readonly limits = { approvalTtlMs: DEFAULT_AGENT_LIMITS.approvalTtlMs };
  readonly registry = new Registry({ maxTools: Infinity });
  /** By the actor's name in the catalog. */
  readonly callables = new Map<string, Callable>();
  readonly input: Validator | undefined;
  readonly events: ReadonlyMap<string, Validator> | undefined;

  /** Throws, with the reason, if the definition has a mistake. */
  constructor(workflow: Workflow, engine: Engine) {
    const { name, input, events, budget, shadow } = workflow;
    this.name = name;
    // A process makes as many calls as its chart says, so an agent's default cap does not apply.
    this.definition = {
      ...workflow,
      budget: { ...budget, actions: budget?.actions ?? Number.MAX_SAFE_INTEGER },
    };
    this.engine = engine;
    this.input = input && validatorOf(input, 'its input');
    this.events =
      events &&
      new Map(Object.entries(events).map(([type, schema]) => [type, validatorOf(schema, `"${type}"`)]));
    this.#addCallables();
    if (Array.isArray(shadow)) this.checkToolNames(shadow, 'to put in shadow mode');
  }

  get tools(): Tool[] {
    return [...new Set(this.callables.values().map(({ tool }) => tool))];
  }

  checkToolNames(names: readonly string[], purpose: string): void {
    const stranger = names.find((name) => !mayHaveTool(this, name));
    if (stranger === undefined) return;
    const lack = `Workflow "${this.name}" has no tool or actor ${quoted(stranger)} ${purpose}.`;
    throw new DetentError('invalid_input', `${lack} Check its spelling.`);
  }

  /** Checks a run's input, and gives it as it is stored. */
  async acceptInput(given: unknown): Promise<string> {
    const input = this.input ? outputOf(await validate(this.input, given), 'input') : given;
    return input === undefined ? '' : JSON.stringify(storable(input, 'input'));
  }

  /** Checks an event from outside. Its schema may describe it with its `type` or without. */
  async acceptEvent(event: AnyEventObject): Promise<JsonObject> {
    const { type, ...fields } = event;
    const validator = this.events?.get(type);
    if (this.events && !validator) {
      const known = [...this.events.keys()].join(', ') || 'none';
      throw new DetentError(
        'invalid_input',
        `Workflow "${this.name}" takes no event ${quoted(type)}. It takes: ${known}.`,
      );
    }
    if (!validator) return storable(event, 'event') as JsonObject;
    const bare = await validate(validator, fields);
    const valid = bare.ok ? bare : await validate(validator, event);
    const accepted = outputOf(
      valid.ok || 'type' in Object(validator.json.properties) ? valid : bare,
      `event "${type}"`,
    );
    return storable({ ...Object(accepted), type }, 'event') as JsonObject;
  }

  #addCallables(): void {
    const byCallee = new Map<object, Callable>();
    for (const { name, kind, logic } of this.engine.catalog.sources.values()) {
      if (kind !== 'call') continue;
      const callee = calleeOf(logic);
      const key = callee ? ('tool' in callee ? callee.tool : callee.agent) : {};
      const callable: Callable =
        byCallee.get(key) ??
        (!callee
          ? { kind: 'promise', tool: promiseAsTool(name, logic, this.definition.actors?.[name]) }
          : 'tool' in callee
            ? { kind: 'tool', tool: callee.tool }
            : { kind: 'agent', tool: agentAsTool(callee.agent, { description: '' }) });
      this.callables.set(name, callable);
      if (byCallee.has(key)) continue;
      byCallee.set(key, callable);
      if (this.registry.get(callable.tool.name)) {
        throw new Error(`Two of its actors make calls named "${callable.tool.name}". Rename one.`);
      }
      this.registry.add(callable.tool);
    }
  }
}

function validatorOf(schema: WorkflowSchema, subject: string): Validator {
  try {
    return isOfALibrary(schema) ? fromStandard(schema) : fromJsonSchema(schema);
  } catch (cause) {
    throw new Error(`The schema of ${subject} cannot be used: ${messageOf(cause)}`, { cause });
  }
}

/** A validator is typed for a tool's arguments, and takes any JSON. */
function validate(validator: Validator, value: unknown): Promise<Validation> {
  return within(VALIDATION_WAIT_MS, () => validator.validate((jsonCopy(value) ?? null) as JsonObject)).catch(
    (error: unknown) => ({ ok: false, problem: `The schema threw: ${messageOf(error)}` }),
  );
}

function outputOf(validation: Validation, subject: string): unknown {
  if (validation.ok) return validation.output;
  throw new DetentError('invalid_input', `Invalid ${subject}. ${validation.problem}.`);
}

function storable(value: unknown, name: string): ReturnType<typeof encode> {
  try {
    return encode(value, name, { dropsUndefined: true });
  } catch (error) {
    throw new DetentError('invalid_input', `Invalid ${name}: ${messageOf(error)}`);
  }
}
