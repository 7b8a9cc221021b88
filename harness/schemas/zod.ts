import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { cloneJson, isJsonObject, jsonCopy } from '../../guardrails/json.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { describeFaults } from '../../guardrails/wording.ts';
import type { Validation, Validator } from './types.ts';

const CLOCK_READING = /\d{4}-\d\d-\d\d|\d{10}/;

export function fromZod(schema: z.ZodType): Validator {
  const json = jsonCopy(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any', override: adjust }));
  if (!isJsonObject(json)) throw new Error('The schema cannot be written as JSON Schema.');

  async function validate(value: JsonObject): Promise<Validation> {
    const parsed = await parseCopy(schema, value);
    if (!parsed.success) return { ok: false, problem: describeFaults(parsed.error.issues) };
    return { ok: true, ...(await withDrawnDefaults(schema, value, parsed.data)) };
  }
  return { json, validate };
}

function adjust(node: { zodSchema: z.core.$ZodTypes; jsonSchema: z.core.JSONSchema.BaseSchema }): void {
  const { zodSchema, jsonSchema } = node;
  const { def } = zodSchema._zod;
  if (def.type === 'date') Object.assign(jsonSchema, { type: 'string', format: 'date-time' });
  if (def.type !== 'default' && def.type !== 'prefault') return;
  // A computed default would differ in the next process, whose new fingerprint would supersede every
  // approval. zod hides whether a default is computed, so this goes by how it behaves.
  const [first, second] = [def.defaultValue, def.defaultValue];
  if (!isDeepStrictEqual(first, second) || CLOCK_READING.test(JSON.stringify(jsonCopy(first) ?? null))) {
    delete jsonSchema.default;
    delete jsonSchema._prefault;
  }
}

/** zod passes some values through by reference, and a transform may change them in place. */
function parseCopy(schema: z.core.$ZodType, value: Json): Promise<z.ZodSafeParseResult<unknown>> {
  return z.safeParseAsync(schema, cloneJson(value));
}

async function parsesTo(schema: z.core.$ZodType, value: Json, output: unknown): Promise<boolean> {
  // A transform that is fed its own output may well throw.
  const parsed = await parseCopy(schema, value).catch(() => undefined);
  return parsed?.success === true && isDeepStrictEqual(parsed.data, output);
}

/** The JSON that is closest to the output and still parses to it, so that no default is drawn again. */
async function withDrawnDefaults(
  schema: z.ZodType,
  input: JsonObject,
  output: unknown,
): Promise<{ input: JsonObject; output: unknown }> {
  if (isDeepStrictEqual(input, output)) return { input, output: input };
  const stored = jsonCopy(output);
  for (const candidate of [stored, withMissing(input, stored)]) {
    if (isJsonObject(candidate) && (await parsesTo(schema, candidate, output)))
      return { input: candidate, output };
  }
  const filled = await withDefaults(schema, input);
  if (!isJsonObject(filled)) return { input, output };
  const parsed = await parseCopy(schema, filled);
  return parsed.success ? { input: filled, output: parsed.data } : { input, output };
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

/** Draws defaults from the schema itself, for when a transform hides them in the output. */
async function withDefaults(schema: z.core.$ZodType, value: Json | undefined): Promise<Json | undefined> {
  if (schema instanceof z.ZodPipe) return withDefaults(schema.in, value);
  if (value === undefined && schema instanceof z.ZodPrefault) return jsonCopy(schema.def.defaultValue);
  if (value === undefined && schema instanceof z.ZodDefault) {
    // A default is an output, so it can stand as input only if parsing leaves it alone.
    const drawn: unknown = schema.def.defaultValue;
    const stored = jsonCopy(drawn);
    return stored !== undefined && (await parsesTo(schema, stored, drawn)) ? stored : undefined;
  }
  if (schema instanceof z.ZodArray && Array.isArray(value)) {
    return Promise.all(value.map(async (item) => (await withDefaults(schema.element, item)) ?? item));
  }
  if (schema instanceof z.ZodObject && isJsonObject(value)) {
    const filled = { ...value };
    for (const [key, field] of Object.entries<z.core.$ZodType>(schema.shape)) {
      const member = await withDefaults(field, value[key]);
      if (member !== undefined) filled[key] = member;
    }
    return filled;
  }
  const { def } = schema._zod;
  return 'innerType' in def && def.innerType instanceof z.ZodType
    ? withDefaults(def.innerType, value)
    : value;
}
