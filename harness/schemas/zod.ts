// The two things that Detent needs from zod and that Standard Schema does not offer: the exact JSON Schema
// that stored fingerprints were made from, and the defaults that a transform hides.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { isJsonObject, jsonCopy } from '../../guardrails/json.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { NATIVE_SCHEMAS } from './native.ts';
import type { Description } from './types.ts';

const CLOCK_READING = /\d{4}-\d\d-\d\d|\d{10}/;

/** True of zod 4 and zod/mini. */
export function isZod(schema: unknown): schema is z.core.$ZodType {
  return schema instanceof z.core.$ZodType;
}

/**
 * Whether two readings of a default show that it is computed. Such a default is left out of the JSON Schema,
 * since it would give the tool another fingerprint in each process.
 */
export function isComputed(first: unknown, second: unknown): boolean {
  return !isDeepStrictEqual(first, second) || CLOCK_READING.test(JSON.stringify(jsonCopy(first) ?? null));
}

export function describeZod(schema: z.core.$ZodType): Description {
  let hasNative = false;
  function convert(marks: boolean): JsonObject {
    const converted = z.toJSONSchema(schema, {
      io: 'input',
      unrepresentable: 'any',
      override({ zodSchema, jsonSchema }) {
        const { def } = zodSchema._zod;
        if (def.type === 'date') Object.assign(jsonSchema, { type: 'string', format: 'date-time' });
        if (def.type === 'date' || def.type === 'bigint') {
          hasNative = true;
          if (marks) Object.assign(jsonSchema, NATIVE_SCHEMAS[def.type]);
        }
        if (
          (def.type === 'default' || def.type === 'prefault') &&
          isComputed(def.defaultValue, def.defaultValue)
        ) {
          delete jsonSchema.default;
          delete jsonSchema._prefault;
        }
      },
    });
    const json = jsonCopy(converted);
    if (!isJsonObject(json)) throw new Error('This zod schema cannot give JSON Schema.');
    return json;
  }
  const json = convert(false);
  return { json, marked: hasNative ? convert(true) : undefined };
}

/** The value with its defaults, drawn from the schema itself. */
export async function withZodDefaults(
  schema: z.core.$ZodType,
  value: Json | undefined,
): Promise<Json | undefined> {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if (def.type === 'pipe') return withZodDefaults(def.in, value);
  if (value === undefined && def.type === 'prefault') return jsonCopy(def.defaultValue);
  if (value === undefined && def.type === 'default') {
    // A default is an output, so it can stand as input only if parsing leaves it alone.
    const drawn: unknown = def.defaultValue;
    const parsed = await z.safeParseAsync(schema, jsonCopy(drawn)).catch(() => undefined);
    return parsed?.success && isDeepStrictEqual(parsed.data, drawn) ? jsonCopy(drawn) : undefined;
  }
  if (def.type === 'array' && Array.isArray(value)) {
    return Promise.all(value.map(async (item) => (await withZodDefaults(def.element, item)) ?? item));
  }
  if (def.type === 'object' && isJsonObject(value)) {
    const filled = { ...value };
    for (const [key, field] of Object.entries(def.shape)) {
      const member = await withZodDefaults(field, value[key]);
      if (member !== undefined) filled[key] = member;
    }
    return filled;
  }
  return 'innerType' in def ? withZodDefaults(def.innerType, value) : value;
}
