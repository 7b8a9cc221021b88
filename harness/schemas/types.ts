import type { JsonObject } from '../../guardrails/types.ts';

export type Acceptance = { ok: true; input: JsonObject } | { ok: false; problem: string };

export interface Schema {
  /** What a provider is shown. */
  json: JsonObject;
  /** Gives the frozen input, with its defaults: what a person approves and the journal stores. */
  accept: (value: JsonObject) => Promise<Acceptance>;
  /** Gives what `execute` gets: a copy of the frozen input, with transforms applied. */
  parse: (input: JsonObject) => Promise<unknown>;
}
