import type { JsonObject } from '../../guardrails/types.ts';

export type Refusal = { ok: false; problem: string };

/** `input` is the arguments with their defaults, and `output` what the schema's transforms make of them. */
export type Validation = { ok: true; input: JsonObject; output: unknown } | Refusal;

/** A schema as JSON Schema. */
export interface Description {
  /** A tool's fingerprint is a hash of this, so it must stay the same from release to release. */
  json: JsonObject;
  /** The same with its dates and bigints marked, if it has any. */
  marked?: JsonObject;
}

/** A schema of one kind, which takes arguments only as they are. */
export interface Validator extends Description {
  validate: (value: JsonObject) => Promise<Validation>;
}
