import { isJsonObject } from '../../guardrails/json.ts';
import { admits, itemSchema, memberSchema, shapesOf, soleShape } from '../../guardrails/normalize/shapes.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';

/** Each function also gets `shapes`: the alternatives that the schema allows for the object or the leaf. */
interface Mapper<Leaf> {
  key?: (key: string, shapes: JsonObject[], object: JsonObject) => string;
  leaf: (leaf: string | number | boolean | null, shapes: JsonObject[], path: string[]) => Leaf;
}

export type Tree<Leaf> = Leaf | Tree<Leaf>[] | { [key: string]: Tree<Leaf> };

/** Copies a value while walking its JSON Schema beside it. */
export function mapValue<Leaf>(whole: Json, root: JsonObject, mapper: Mapper<Leaf>): Tree<Leaf> {
  function visit(value: Json, nodes: (Json | undefined)[], path: string[]): Tree<Leaf> {
    const all = [...new Set(nodes)].flatMap((node) => shapesOf(node, root));
    if (!Array.isArray(value) && !isJsonObject(value)) return mapper.leaf(value, all, path);
    if (Array.isArray(value)) {
      const shapes = shapesFitting(all, value);
      return value.map((item, index) => {
        const schemas = shapes.map((shape) => itemSchema(shape, index));
        return visit(item, schemas, [...path, String(index)]);
      });
    }
    // The keys come first, since they decide which alternative of a union is meant.
    const entries = Object.entries(value).map(([key, member]): [string, Json] => [
      mapper.key?.(key, all, value) ?? key,
      member,
    ]);
    const shapes = shapesFitting(all, Object.fromEntries(entries));
    const members = entries.map(([key, member]): [string, Tree<Leaf>] => {
      const schemas = shapes.flatMap((shape) => memberSchema(shape, key) ?? []);
      return [key, visit(member, schemas, [...path, key])];
    });
    return Object.fromEntries(members);
  }
  return visit(whole, [root], []);
}

/** The alternatives that an object or a list can be meant as. */
export function shapesFitting(shapes: JsonObject[], value: Json): JsonObject[] {
  const sole = soleShape(shapes, value);
  return sole ? [sole] : shapes.filter((shape) => admits(shape, value));
}
