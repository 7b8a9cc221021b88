import { jsonOf } from './values.tsx';

/** The little of JSON Schema that a starting point needs. */
interface Schema {
  type?: string | string[];
  default?: unknown;
  const?: unknown;
  examples?: unknown[];
  enum?: unknown[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
}

const BLANKS: Record<string, unknown> = {
  string: '',
  number: 0,
  integer: 0,
  boolean: false,
  array: [],
  object: {},
};

/** JSON in the shape of a schema, for a person to fill in. With no schema it is empty. */
export function sampleText(schema: unknown): string {
  return schema ? jsonOf(sampleOf(schema)) : '';
}

function sampleOf(schema: Schema): unknown {
  const { type, properties, required = [], anyOf: [choice] = [] } = schema;
  const given = schema.examples?.[0] ?? schema.default ?? schema.const ?? schema.enum?.[0];
  if (given !== undefined) return given;
  if (properties) return Object.fromEntries(required.map((name) => [name, sampleOf(properties[name] ?? {})]));
  return choice ? sampleOf(choice) : (BLANKS[String([type].flat()[0])] ?? null);
}
