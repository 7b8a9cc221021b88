import type { JsonObject } from '../../guardrails/types.ts';

type Filter = (keyword: string, value: unknown, schema: JsonObject) => boolean;

/** zod writes the range of a safe integer into every `z.int()`, which tells a model nothing. */
const isImpliedBound: Filter = (keyword, value, schema) =>
  schema.type === 'integer' &&
  ((keyword === 'maximum' && value === Number.MAX_SAFE_INTEGER) ||
    (keyword === 'minimum' && value === Number.MIN_SAFE_INTEGER));

/** In a control tool these only catch a senseless value, such as empty text, and the refusal states them. */
const isSanityBound: Filter = (keyword, _value, schema) =>
  keyword === 'minLength' ||
  keyword === 'maxLength' ||
  (schema.type === 'integer' && /minimum$/i.test(keyword));

/** A schema as the model reads it, without what would only cost tokens. Calls are validated by the whole one. */
export function briefSchema(schema: JsonObject, owner: 'tool' | 'control'): JsonObject {
  const filters = owner === 'control' ? [isImpliedBound, isSanityBound] : [isImpliedBound];
  const text = JSON.stringify(schema, function (this: JsonObject, keyword, value: unknown) {
    return filters.some((drops) => drops(keyword, value, this)) ? undefined : value;
  });
  return JSON.parse(text) as JsonObject;
}
