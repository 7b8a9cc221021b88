import { isJsonObject } from '../json.ts';
import type { Json, JsonObject } from '../types.ts';

/** Bounds the work on a schema whose references run in a circle. */
const MAX_EXPANSIONS = 500;

/**
 * The alternatives that a JSON Schema allows, each with its `$ref` and `allOf` folded in. It is a guide
 * to repairs, not a validator: what cannot be worked out becomes `{}`, which calls for no repair.
 */
export function shapesOf(schema: Json | undefined, root: JsonObject): JsonObject[] {
  let expansions = 0;

  function expand(node: Json | undefined): JsonObject[] {
    if (!isJsonObject(node) || ++expansions > MAX_EXPANSIONS) return [{}];
    const { $ref, allOf, anyOf, oneOf, ...own } = node;
    const parts = listOf(allOf).map(expand);
    if (typeof $ref === 'string') parts.push(expand(follow($ref, root)));
    for (const choice of [anyOf, oneOf]) if (Array.isArray(choice)) parts.push(choice.flatMap(expand));
    return parts.reduce(combine, [own]);
  }
  return expand(schema);
}

function combine(shapes: JsonObject[], others: JsonObject[]): JsonObject[] {
  if (shapes.length * others.length > MAX_EXPANSIONS) return [{}];
  return shapes.flatMap((shape) =>
    others.map((other) => ({
      ...other,
      ...shape,
      properties: { ...propertiesOf(other), ...propertiesOf(shape) },
      required: [...listOf(other.required), ...listOf(shape.required)],
    })),
  );
}

/** The schema that a local `$ref` points to. */
export function follow(reference: string, root: JsonObject): Json | undefined {
  const [base, ...steps] = reference.split('/');
  let node: Json | undefined = base === '#' ? root : undefined;
  for (const step of steps) {
    const key = keyOf(step);
    node = isJsonObject(node) ? node[key] : listOf(node)[Number(key)];
  }
  return node;
}

/** The key that one step of a `$ref` stands for: a JSON Pointer's token, in a URI's fragment. */
export function keyOf(step: string): string {
  let decoded = step;
  try {
    decoded = decodeURIComponent(step);
  } catch {
    // A bare % stands for itself.
  }
  return decoded.replaceAll('~1', '/').replaceAll('~0', '~');
}

export function listOf(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function propertiesOf(shape: JsonObject): JsonObject {
  return isJsonObject(shape.properties) ? shape.properties : {};
}

/** The schema of an object's member. */
export function memberSchema(shape: JsonObject, key: string): Json | undefined {
  const properties = propertiesOf(shape);
  if (Object.hasOwn(properties, key)) return properties[key];
  return shape.patternProperties ? undefined : shape.additionalProperties;
}

/** The schema of a list's item, in either dialect's spelling of a tuple. */
export function itemSchema(
  { items, prefixItems, additionalItems }: JsonObject,
  index: number,
): Json | undefined {
  if (Array.isArray(items)) return items[index] ?? additionalItems;
  return listOf(prefixItems)[index] ?? items;
}

/** Whether the value is of a type, or one of the constants, that the shape names. */
export function admits(shape: JsonObject, value: Json): boolean {
  const constants = shape.const === undefined ? shape.enum : [shape.const];
  const isScalar = value === null || typeof value !== 'object';
  if (Array.isArray(constants) && isScalar) return constants.includes(value);
  if (shape.type === undefined) return true;
  const types = [shape.type].flat();
  if (value === null) return types.includes('null');
  if (Array.isArray(value)) return types.includes('array');
  return types.includes(typeof value) || (Number.isInteger(value) && types.includes('integer'));
}

/** The one alternative that an object or list can be meant as, if there is exactly one. */
export function soleShape(shapes: JsonObject[], value: Json): JsonObject | undefined {
  let fitting = shapes.filter((shape) => admits(shape, value));
  if (fitting.length > 1 && isJsonObject(value)) fitting = fitting.filter((shape) => isVariant(shape, value));
  return fitting.length === 1 ? fitting[0] : undefined;
}

function isVariant(shape: JsonObject, value: JsonObject): boolean {
  const hasRequired = listOf(shape.required).every(
    (key) => typeof key === 'string' && Object.hasOwn(value, key),
  );
  const hasTags = Object.entries(propertiesOf(shape)).every(([key, field]) => {
    const isTag = isJsonObject(field) && (field.const !== undefined || field.enum !== undefined);
    return !isTag || value[key] === undefined || admits(field, value[key]);
  });
  return hasRequired && hasTags;
}
