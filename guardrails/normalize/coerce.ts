import { isDeeperThan, isJsonObject } from '../json.ts';
import type { Json, JsonObject } from '../types.ts';
import { readWhole } from './reader.ts';
import { admits, itemSchema, listOf, memberSchema, shapesOf, soleShape } from './shapes.ts';

/** A field that was encoded twice was a string when the depth of the arguments was checked. */
const MAX_DECODED_DEPTH = 64;

/**
 * Reads arguments as their JSON Schema means them: `"5000"` for a number, `7` for a string, an object or
 * list encoded twice, `null` for an optional field. What fits, or has two readings, is left as it is.
 */
export function coerce(value: JsonObject, schema: JsonObject): JsonObject {
  const known = new Map<Json | undefined, JsonObject[]>();

  function shapesFor(node: Json | undefined): JsonObject[] {
    const shapes = known.get(node) ?? shapesOf(node, schema);
    known.set(node, shapes);
    return shapes;
  }

  function fits(given: Json, node: Json | undefined): boolean {
    return shapesFor(node).some((shape) => admits(shape, given));
  }

  function repair(given: Json, node: Json | undefined): Json {
    const other = fits(given, node) ? undefined : otherReading(given);
    const meant = other !== undefined && fits(other, node) ? other : given;
    if (isJsonObject(meant)) return repairObject(meant, node);
    if (!Array.isArray(meant)) return meant;
    const shape = soleShape(shapesFor(node), meant);
    return shape ? meant.map((item, index) => repair(item, itemSchema(shape, index))) : meant;
  }

  function repairObject(given: JsonObject, node: Json | undefined): JsonObject {
    const shape = node === undefined ? undefined : soleShape(shapesFor(node), given);
    if (!shape) return given;
    const members = Object.entries(given).flatMap(([key, member]): [string, Json][] => {
      const field = memberSchema(shape, key);
      const meansAbsent = member === null && !fits(null, field) && !listOf(shape.required).includes(key);
      return meansAbsent ? [] : [[key, repair(member, field)]];
    });
    return Object.fromEntries(members);
  }

  return repairObject(value, schema);
}

function otherReading(value: Json): Json | undefined {
  // A fraction has lost its spelling by now: 1.1 may have been the version "1.10".
  if (typeof value === 'boolean' || Number.isSafeInteger(value)) return JSON.stringify(value);
  if (typeof value !== 'string') return undefined;
  const reading = readWhole(value);
  if (!reading.ok || typeof reading.value === 'string') return undefined;
  return isDeeperThan(reading.value, MAX_DECODED_DEPTH) ? undefined : reading.value;
}
