// A provider refuses the whole request over one tool's schema. So it is shown a form that all of them take,
// which may admit more than the tool does: a call is still judged by the tool's own schema.
import { canonical, isJsonObject } from '../../guardrails/json.ts';
import { admits, listOf, propertiesOf, shapesOf } from '../../guardrails/normalize/shapes.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';

/** OpenAI takes none of these at the top, and Anthropic none of the first three. */
const NOT_AT_TOP = new Set(['anyOf', 'oneOf', 'allOf', 'not', 'enum', 'const']);
const MOVED_TO = '#/$defs/arguments';

const HOLDS_DATA = new Set(['const', 'enum', 'default', 'examples']);
const HOLDS_NAMES = new Set(['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions']);

const made = new WeakMap<JsonObject, JsonObject>();

export function portableSchema(schema: JsonObject): JsonObject {
  let portable = made.get(schema);
  if (!portable) made.set(schema, (portable = withItems(asOneObject(schema))));
  return portable;
}

/** The fields of every alternative side by side. The alternatives themselves move to `$defs`. */
function asOneObject(schema: JsonObject): JsonObject {
  const { $ref, ...rest } = schema;
  const moved = Object.entries(rest).filter(([keyword]) => NOT_AT_TOP.has(keyword));
  if (moved.length === 0 && $ref === undefined) return { ...schema, properties: propertiesOf(schema) };

  const shapes = shapesOf(schema, schema).filter((shape) => admits(shape, {}));
  const kept = Object.entries({ ...(shapes.length === 1 && shapes[0]), ...rest });
  const object: JsonObject = {
    ...Object.fromEntries(kept.filter(([keyword]) => !NOT_AT_TOP.has(keyword))),
    properties: { ...propertiesOf(schema), ...fieldsOf(shapes) },
    required: [...new Set(listOf(shapes[0]?.required))].filter((name) =>
      shapes.every(({ required }) => listOf(required).includes(name)),
    ),
  };
  if (moved.length === 0) return object;
  const description = typeof object.description === 'string' ? `${object.description}\n` : '';
  return {
    ...object,
    description: `${description}The arguments must also fit ${MOVED_TO}.`,
    $defs: { ...(isJsonObject(schema.$defs) && schema.$defs), arguments: Object.fromEntries(moved) },
  };
}

function fieldsOf(shapes: JsonObject[]): JsonObject {
  const fields = shapes.flatMap((shape) => Object.entries(propertiesOf(shape)));
  const byName = [...Map.groupBy(fields, ([name]) => name)].map(([name, group]): [string, Json] => {
    const forms = [...new Map(group.map(([, field]) => [canonical(field), field])).values()];
    return [name, forms.length > 1 ? { anyOf: forms } : (forms[0] ?? {})];
  });
  return Object.fromEntries(byName);
}

/** OpenAI wants one schema as the `items` of every list, and Anthropic a tuple in the 2020-12 spelling. */
function withItems(schema: JsonObject): JsonObject {
  const node = mapValues(schema, (value, keyword) => {
    if (keyword === '$ref' && typeof value === 'string') return redirected(value);
    if (HOLDS_DATA.has(keyword)) return value;
    return HOLDS_NAMES.has(keyword) && isJsonObject(value) ? mapValues(value, descend) : descend(value);
  });
  if (isJsonObject(node.items) || ![node.type].flat().includes('array')) return node;

  const { items, additionalItems, ...list } = node;
  if (Array.isArray(items)) list.prefixItems = items;
  const others = Array.isArray(items) ? additionalItems : items;
  if (others === false) list.maxItems ??= listOf(list.prefixItems).length;
  return { ...list, items: isJsonObject(others) ? others : {} };
}

function descend(value: Json): Json {
  if (Array.isArray(value)) return value.map(descend);
  return isJsonObject(value) ? withItems(value) : value;
}

/** Follows what the two steps above have moved. */
function redirected(reference: string): string {
  const path = reference.replaceAll(/\/items(?=\/\d+(\/|$))/g, '/prefixItems');
  const [base, keyword = ''] = path.split('/');
  return base === '#' && NOT_AT_TOP.has(keyword) ? MOVED_TO + path.slice(1) : path;
}

function mapValues(object: JsonObject, change: (value: Json, key: string) => Json): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}
