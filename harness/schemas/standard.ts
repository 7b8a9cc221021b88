import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { cloneJson, isJsonObject, jsonCopy } from '../../guardrails/json.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { describeFaults } from '../../guardrails/wording.ts';
import { describe } from './libraries.ts';
import { revive } from './native.ts';
import type { Validation, Validator } from './types.ts';
import { isZod, withZodDefaults } from './zod.ts';

type Result = StandardSchemaV1.Result<unknown>;

/** A tool's `input` from zod, ArkType, Valibot or any other library that implements Standard Schema. */
export function fromStandard(schema: StandardSchemaV1): Validator {
  const { json, marked } = describe(schema);

  // zod's `~standard.validate` would start an async check twice, and leave the first promise unhandled.
  const check = async (value: unknown): Promise<Result> =>
    isZod(schema) ? resultOf(await z.safeParseAsync(schema, value)) : schema['~standard'].validate(value);

  /** The value is tried as it is first, since a schema may convert its own dates. */
  async function parse(value: Json): Promise<Result> {
    // A transform may change its input in place.
    const result = await check(cloneJson(value));
    if (!result.issues || !marked) return result;
    const revived = revive(value, marked);
    return revived.faults.length > 0 ? { issues: revived.faults } : check(revived.value);
  }

  /** Finds the JSON that is closest to the output and still parses to it, so that no default is drawn again. */
  async function validate(input: JsonObject): Promise<Validation> {
    const parsed = await parse(input);
    if (parsed.issues) return { ok: false, problem: describeFaults(parsed.issues) };
    const output = parsed.value;
    if (isDeepStrictEqual(input, output)) return { ok: true, input, output: input };

    const stored = jsonCopy(output);
    for (const candidate of [stored, withMissing(input, stored)].filter(isJsonObject)) {
      // A transform that is fed its own output may well throw.
      const again = await parse(candidate).catch(() => undefined);
      if (again && !again.issues && isDeepStrictEqual(again.value, output)) {
        return { ok: true, input: candidate, output };
      }
    }
    const filled = isZod(schema) ? await withZodDefaults(schema, input) : undefined;
    if (!isJsonObject(filled)) return { ok: true, input, output };
    const again = await parse(filled);
    return again.issues ? { ok: true, input, output } : { ok: true, input: filled, output: again.value };
  }
  return { json, marked, validate };
}

export function resultOf(parsed: z.ZodSafeParseResult<unknown>): Result {
  return parsed.success ? { value: parsed.data } : { issues: parsed.error.issues };
}

/** The input, and the members that only the output has. */
function withMissing(input: Json, output: Json | undefined): Json {
  if (Array.isArray(input) && Array.isArray(output)) {
    return input.map((item, index) => withMissing(item, output[index]));
  }
  if (!isJsonObject(input) || !isJsonObject(output)) return input;
  const given = Object.entries(input).map(([key, member]) => [key, withMissing(member, output[key])]);
  return { ...output, ...Object.fromEntries(given) };
}
