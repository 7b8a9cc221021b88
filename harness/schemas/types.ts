import type { JsonObject } from '../../guardrails/types.ts';

export type Refusal = { ok: false; problem: string };

/** `input` is the arguments with their defaults, and `output` what the schema's transforms make of them. */
export type Validation = { ok: true; input: JsonObject; output: unknown } | Refusal;

/** A schema of one kind, which takes arguments only as they are. */
export interface Validator {
  /** What a provider is shown. */
  json: JsonObject;
  validate: (value: JsonObject) => Promise<Validation>;
}
