// An agent's `output`: the schema of its answer.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import { jsonCopy } from '../../guardrails/json.ts';
import { atOnce } from '../../guardrails/policy.ts';
import type { JsonObject } from '../../guardrails/types.ts';
import { describe } from './libraries.ts';
import { hasLongNumber, overflowFaults, revive, withoutMarks } from './native.ts';
import { resultOf } from './standard.ts';
import { isZod } from './zod.ts';

type Result = StandardSchemaV1.Result<unknown>;

/** Validates at once, and reads dates and bigints from JSON. */
export interface OutputSchema extends StandardSchemaV1 {
  shown: JsonObject;
}

const wrapped = new WeakMap<StandardSchemaV1, StandardSchemaV1>();
const compiled = new WeakMap<StandardSchemaV1, OutputSchema>();

/** Another library's schema as a zod schema, so that `agent.output.parse` works on every agent. */
export function asZod(schema: StandardSchemaV1): z.ZodType {
  const wrapper = z.unknown().transform((value, context) => {
    const result = check(schema, value);
    if (!result.issues) return result.value;
    for (const { message, path = [] } of result.issues) {
      const keys = Array.from(path, (step) => (typeof step === 'object' ? step.key : step));
      context.addIssue({ code: 'custom', message, path: keys });
    }
    return z.NEVER;
  });
  wrapped.set(wrapper, schema);
  return wrapper;
}

/** Throws if the schema cannot be written as JSON Schema. */
export function compileOutput(schema: StandardSchemaV1): OutputSchema {
  let output = compiled.get(schema);
  if (!output) compiled.set(schema, (output = compile(wrapped.get(schema) ?? schema)));
  return output;
}

function compile(schema: StandardSchemaV1): OutputSchema {
  const { json, marked } = describe(schema);

  function validate(given: unknown): Result {
    const value = jsonCopy(given) ?? null;
    const issues = hasLongNumber(value) ? overflowFaults(value, marked ?? json, false) : [];
    if (issues.length > 0) return { issues };
    const result = check(schema, given);
    if (!result.issues || !marked) return result;
    const revived = revive(value, marked);
    return revived.faults.length > 0 ? { issues: revived.faults } : check(schema, revived.value);
  }
  return { shown: withoutMarks(marked ?? json), '~standard': { version: 1, vendor: 'detent', validate } };
}

function check(schema: StandardSchemaV1, value: unknown): Result {
  if (isZod(schema)) return resultOf(z.safeParse(schema, value));
  return atOnce('validate', schema['~standard'].validate(value)) as Result;
}
