import type { TokenUsage } from '../models/call.ts';
import { languageModel, type Model, nameOfModel } from '../models/providers.ts';
import { costOf, type ModelTraits, traitsOf } from '../models/traits.ts';
import type { Agent } from './agent.ts';

/** One of an agent's models. Only `resolve` needs its key, so a client that calls no model needs none. */
export class AgentModel {
  /** As the definition has it. */
  readonly given: Model | string;
  readonly name: string;
  readonly traits: ModelTraits;
  #resolved: Model | undefined;

  constructor(given: Model | string) {
    this.given = given;
    this.name = nameOfModel(given);
    this.traits = traitsOf(given);
  }

  resolve(): Model {
    return (this.#resolved ??= typeof this.given === 'string' ? languageModel(this.given) : this.given);
  }

  /** The usage of one of its calls, with its name and, if it has prices, the cost. */
  charge(usage: TokenUsage): TokenUsage {
    const { prices } = this.traits;
    return { ...usage, model: this.name, ...(prices && { usd: costOf(usage, prices) }) };
  }
}

export function modelsOf({ model }: Pick<Agent, 'model'>): [AgentModel, ...AgentModel[]] {
  // `defineAgent` refuses an empty list.
  return [model].flat().map((each) => new AgentModel(each)) as ReturnType<typeof modelsOf>;
}
