import { isJsonObject } from '../../guardrails/json.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';

const TYPES: readonly Json[] = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const SCHEMA_MAPS = ['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions'];
const SCHEMA_LISTS = ['allOf', 'anyOf', 'oneOf', 'prefixItems'];
const LISTS = [...SCHEMA_LISTS, 'required', 'enum'];
const ITEM_SCHEMAS = ['items', 'additionalItems', 'unevaluatedItems', 'contains'];
const MEMBER_SCHEMAS = ['additionalProperties', 'unevaluatedProperties', 'propertyNames'];
const CONDITIONS = ['not', 'if', 'then', 'else'];
const NESTED = new Set([SCHEMA_MAPS, SCHEMA_LISTS, ITEM_SCHEMAS, MEMBER_SCHEMAS, CONDITIONS].flat());

/** Visits a schema and every schema in it, and throws at the first that is malformed. */
export function walkSchema(node: Json, path: string, visit: (node: JsonObject, path: string) => void): void {
  if (typeof node === 'boolean') return;
  if (!isJsonObject(node)) throw broken(path, 'a schema must be an object');
  const type = [node.type ?? []].flat().find((name) => !TYPES.includes(name));
  if (type !== undefined) throw broken(path, `${JSON.stringify(type)} is not a JSON Schema type`);
  visit(node, path);

  for (const [keyword, value] of Object.entries(node)) {
    if (LISTS.includes(keyword) && !Array.isArray(value)) throw broken(path, `${keyword} must be a list`);
    if (!NESTED.has(keyword)) continue;
    const isMap = SCHEMA_MAPS.includes(keyword);
    if (isMap && !isJsonObject(value)) throw broken(path, `${keyword} must be an object`);
    if (value !== null && (isMap || Array.isArray(value))) {
      for (const [key, child] of Object.entries(value)) walkSchema(child, `${path}/${keyword}/${key}`, visit);
    } else {
      walkSchema(value, `${path}/${keyword}`, visit);
    }
  }
}

/** The schemas directly within a schema. */
export function subschemasOf(node: JsonObject): JsonObject[] {
  return Object.entries(node).flatMap(([keyword, value]) => {
    if (!NESTED.has(keyword)) return [];
    const children =
      SCHEMA_MAPS.includes(keyword) && isJsonObject(value) ? Object.values(value) : [value].flat();
    return children.filter(isJsonObject);
  });
}

/** A copy of a schema in which `change` has replaced each schema that is directly within it. */
export function mapSubschemas(node: JsonObject, change: (child: JsonObject) => JsonObject): JsonObject {
  const one = (child: Json): Json => (isJsonObject(child) ? change(child) : child);
  const entries = Object.entries(node).map(([keyword, value]): [string, Json] => {
    if (!NESTED.has(keyword)) return [keyword, value];
    if (Array.isArray(value)) return [keyword, value.map(one)];
    if (!SCHEMA_MAPS.includes(keyword) || !isJsonObject(value)) return [keyword, one(value)];
    return [keyword, Object.fromEntries(Object.entries(value).map(([name, child]) => [name, one(child)]))];
  });
  return Object.fromEntries(entries);
}

export function broken(path: string, why: string): Error {
  return new Error(`The schema is broken at ${path}: ${why}.`);
}

/**
 * The pattern as the validator can compile it. It uses Unicode mode, which refuses the needless escapes
 * and the `[\w-.]` that other languages allow.
 */
export function unicodePattern(pattern: Json, path: string): string {
  if (typeof pattern !== 'string') throw broken(path, 'pattern must be a string');
  if (compiles(pattern)) return pattern;
  const respelled = pattern.replaceAll(/\\[wds]-|\\./gis, (escape) => {
    if (escape.length === 3) return `${escape.slice(0, 2)}\\x2d`;
    return /[a-z\d]/i.test(escape) ? escape : `\\u{${escape.charCodeAt(1).toString(16)}}`;
  });
  if (compiles(respelled)) return respelled;
  throw broken(path, `${JSON.stringify(pattern)} is not a JavaScript regular expression`);
}

export function compiles(pattern: string): boolean {
  try {
    return new RegExp(pattern, 'u').unicode;
  } catch {
    return false;
  }
}
