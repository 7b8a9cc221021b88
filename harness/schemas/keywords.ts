// Which keywords of one schema a provider is sent. Providers check a schema against the 2020-12 metaschema,
// so a keyword from another dialect, or with a value of the wrong type, is translated or left out.
import { isJsonObject } from '../../guardrails/json.ts';
import { listOf } from '../../guardrails/normalize/shapes.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { compiles } from './soundness.ts';

/** Lookaround, named groups, backreferences and JavaScript's own escapes, which OpenAI cannot compile. */
const UNPORTABLE_REGEX = /\(\?[=!<]|\\[pPkc\d]|\\u\{|\[\^?\]/;

const isText = (value: Json): boolean => typeof value === 'string';
const isCount = (value: Json): boolean => typeof value === 'number' && Number.isInteger(value) && value >= 0;
const isSchema = (value: Json): boolean => typeof value === 'boolean' || isJsonObject(value);

const KEYWORDS: [keywords: string, isValid: (value: Json) => boolean][] = [
  ['type const default', () => true],
  ['$ref title description format contentEncoding contentMediaType', isText],
  ['minimum maximum exclusiveMinimum exclusiveMaximum', (value) => typeof value === 'number'],
  ['multipleOf', (value) => typeof value === 'number' && value > 0],
  ['minLength maxLength minItems maxItems minProperties maxProperties', isCount],
  ['uniqueItems deprecated readOnly', (value) => typeof value === 'boolean'],
  ['enum examples anyOf oneOf allOf prefixItems', (value) => listOf(value).length > 0],
  ['required', Array.isArray],
  ['properties patternProperties $defs definitions', isJsonObject],
  ['items additionalProperties contains not if then else', isSchema],
  ['pattern', (value) => typeof value === 'string' && isPortableRegex(value)],
  // OpenAI's package throws on any other.
  ['propertyNames', (value) => isJsonObject(value) && value.type === 'string'],
];
const CHECKS = new Map(KEYWORDS.flatMap(([names, check]) => names.split(' ').map((name) => [name, check])));

/** One schema with only what every provider takes. The schemas within it are left as they are. */
export function withPortableKeywords(schema: JsonObject): JsonObject {
  const entries = Object.entries(withItems(withNumericBounds(schema)));
  const node = Object.fromEntries(entries.filter(([keyword, value]) => CHECKS.get(keyword)?.(value)));
  if (schema.example !== undefined) node.examples ??= [schema.example];
  if (Array.isArray(node.type)) node.type = [...new Set(node.type)];
  if (typeof schema.pattern === 'string' && node.pattern === undefined && node.format === undefined) {
    node.description = withNote(node, `Must match ${schema.pattern}`);
  }
  if (isJsonObject(node.patternProperties) && !Object.keys(node.patternProperties).every(isPortableRegex)) {
    delete node.patternProperties;
    delete node.additionalProperties;
  }
  return node;
}

/** A schema's description, with one more line. */
export function withNote({ description }: JsonObject, note: string): string {
  return typeof description === 'string' ? `${description}\n${note}` : note;
}

function isPortableRegex(pattern: string): boolean {
  return compiles(pattern) && !UNPORTABLE_REGEX.test(pattern.replaceAll('\\\\', 'x'));
}

/** Draft 4 has `exclusiveMinimum: true` beside `minimum`. */
function withNumericBounds(schema: JsonObject): JsonObject {
  const node = { ...schema };
  for (const [bound, exclusive] of [
    ['minimum', 'exclusiveMinimum'],
    ['maximum', 'exclusiveMaximum'],
  ] as const) {
    if (node[exclusive] !== true) continue;
    node[exclusive] = node[bound] ?? null;
    delete node[bound];
  }
  return node;
}

/** OpenAI wants one schema as the `items` of every list, and Anthropic a tuple in the 2020-12 spelling. */
function withItems(node: JsonObject): JsonObject {
  const isList = [node.type].flat().includes('array') || Array.isArray(node.items);
  if (isJsonObject(node.items) || !isList) return node;

  const { items, additionalItems, ...list } = node;
  if (Array.isArray(items)) list.prefixItems = items;
  const others = Array.isArray(items) ? additionalItems : items;
  if (others === false) list.maxItems ??= listOf(list.prefixItems).length;
  return { ...list, items: isJsonObject(others) ? others : {} };
}
