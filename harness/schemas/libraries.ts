// Turns a Standard Schema into JSON Schema. What differs between libraries is here and in zod.ts.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf } from '../../guardrails/errors.ts';
import { isJsonObject, jsonCopy } from '../../guardrails/json.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { NATIVE, NATIVE_SCHEMAS } from './native.ts';
import { walkSchema } from './soundness.ts';
import type { Description } from './types.ts';
import { describeZod, isComputed, isZod } from './zod.ts';

const nativeSchema = (kind: unknown): object | undefined =>
  kind === 'date' || kind === 'bigint' ? { ...NATIVE_SCHEMAS[kind] } : undefined;

/** These mark dates and bigints, and skip a check that JSON Schema cannot express: validation still applies it. */
const LIBRARY_OPTIONS: Record<string, Record<string, unknown>> = {
  arktype: {
    fallback: ({ code, domain, base }: { code: string; domain?: string; base: object }) => ({
      ...base,
      ...nativeSchema(domain ?? code),
    }),
  },
  valibot: {
    errorMode: 'ignore',
    overrideSchema: (node: { valibotSchema: { type: string }; jsonSchema: object }) => {
      const native = nativeSchema(node.valibotSchema.type);
      return native && { ...node.jsonSchema, ...native };
    },
  },
};

const REMEDIES: Record<string, string> = {
  valibot: 'Wrap it in toStandardJsonSchema() from @valibot/to-json-schema.',
  zod: 'Use zod 4, which zod 3.25 also has as zod/v4.',
};

export function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  // An ArkType schema is a function.
  if (typeof value !== 'function' && !isJsonObject(value)) return false;
  return typeof (value as Partial<StandardSchemaV1>)['~standard']?.validate === 'function';
}

export function givesJsonSchema(schema: StandardSchemaV1): boolean {
  return isZod(schema) || converterOf(schema) !== undefined;
}

/** Throws, naming the library, if the schema cannot be written as JSON Schema. */
export function describe(schema: StandardSchemaV1): Description {
  if (isZod(schema)) return describeZod(schema);
  const { vendor } = schema['~standard'];
  const converter = converterOf(schema);
  if (!converter) {
    const remedy = REMEDIES[vendor] ?? 'Use a version that implements Standard JSON Schema.';
    throw new Error(`This ${vendor} schema cannot give JSON Schema, which the model needs. ${remedy}`);
  }
  const convert = (): JsonObject => {
    const json = jsonCopy(
      converter.input({ target: 'draft-2020-12', libraryOptions: LIBRARY_OPTIONS[vendor] }),
    );
    if (!isJsonObject(json)) throw new Error('what it gave is no JSON object');
    return json;
  };
  try {
    const json = withoutComputedDefaults(convert(), convert());
    return { json, marked: JSON.stringify(json).includes(NATIVE) ? json : undefined };
  } catch (cause) {
    throw new Error(`This ${vendor} schema cannot give JSON Schema: ${messageOf(cause)}`, { cause });
  }
}

function converterOf(schema: StandardSchemaV1): StandardJSONSchemaV1.Converter | undefined {
  const { jsonSchema }: Partial<StandardJSONSchemaV1.Props> = schema['~standard'];
  return typeof jsonSchema?.input === 'function' ? jsonSchema : undefined;
}

/** Takes two conversions of one schema, in which a computed default differs. */
function withoutComputedDefaults(first: JsonObject, second: JsonObject): JsonObject {
  const defaults = new Map<string, Json | undefined>();
  walkSchema(second, '#', (node, path) => defaults.set(path, node.default));
  walkSchema(first, '#', (node, path) => {
    if (isComputed(node.default, defaults.get(path))) delete node.default;
  });
  return first;
}
