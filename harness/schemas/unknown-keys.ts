import { isJsonObject } from '../../guardrails/json.ts';
import { lookalikeOf } from '../../guardrails/normalize/names.ts';
import { itemSchema, memberSchema, propertiesOf, shapesOf } from '../../guardrails/normalize/shapes.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import type { Fault } from '../../guardrails/wording.ts';
import { shapesFitting } from './values.ts';

/**
 * The keys that an edit adds to `original` and the schema does not declare. Most schemas drop or pass on
 * such a key, so a misspelt one would leave the real field at its default.
 */
export function unknownKeysIn(edited: JsonObject, original: JsonObject, root: JsonObject): Fault[] {
  function visit(value: Json, before: Json | undefined, node: Json | undefined, path: string[]): Fault[] {
    if (typeof value !== 'object' || value === null || node === undefined) return [];
    const shapes = shapesFitting(shapesOf(node, root), value);
    if (Array.isArray(value)) {
      return value.flatMap((item, index) => {
        const anyOf = shapes.map((shape) => itemSchema(shape, index) ?? {});
        return visit(item, Array.isArray(before) ? before[index] : undefined, { anyOf }, [
          ...path,
          `${index}`,
        ]);
      });
    }

    const declared = shapes.flatMap((shape) => Object.keys(propertiesOf(shape)));
    const absent = declared.filter((name) => !Object.hasOwn(value, name));
    const isOpen = declared.length === 0 || shapes.some(invitesOtherKeys);
    return Object.entries(value).flatMap(([key, member]) => {
      const previous = isJsonObject(before) && Object.hasOwn(before, key) ? before[key] : undefined;
      if (!declared.includes(key) && previous === undefined) {
        const meant = lookalikeOf(key, absent);
        const message = `There is no such field${meant ? `, but there is ${meant}` : ''}`;
        if (meant || !isOpen) return { path: [...path, key], message };
      }
      const anyOf = shapes.flatMap((shape) => memberSchema(shape, key) ?? []);
      return visit(member, previous, { anyOf }, [...path, key]);
    });
  }
  return visit(edited, original, root, []);
}

function invitesOtherKeys(shape: JsonObject): boolean {
  return Boolean(shape.additionalProperties || shape.patternProperties || shape.unevaluatedProperties);
}
