// A machine's data as JSON, and back. What JSON lacks is written as an object with one `$` key, and a user's
// own key that begins with `$` gets a second one.
import { isDate } from 'node:util/types';
import { isJsonObject } from '../../../guardrails/json.ts';
import type { Json, JsonObject } from '../../../guardrails/types.ts';
import { clip } from '../../../guardrails/wording.ts';
import { MachineFault } from './state.ts';

const MAX_DEPTH = 200;
/** Shared references can make a small object into text of any length, so the walk itself is bounded. */
const MAX_VALUES = 5_000_000;

export interface EncodeOptions {
  /** The key of the actor that this object refers to, if it is an actor reference. */
  keyOf?: (value: object) => number | undefined;
  /** Leaves out fields that are `undefined`, as JSON does. For data that people and rules read. */
  dropsUndefined?: boolean;
  /** Takes the data of a class's instance, such as an SDK's response, and leaves out its methods. */
  flattens?: boolean;
}

function isPlainObject(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Throws a `MachineFault` that gives the path, starting at `name`, of what would not come back. */
export function encode(value: unknown, name: string, options: EncodeOptions = {}): Json {
  const { keyOf, dropsUndefined, flattens } = options;
  const path: (string | number)[] = [name];
  const ancestors = new Set<object>();
  let count = 0;

  function refuse(what: string): never {
    const where = clip(path.filter((key) => key !== '').join('.'), 200);
    throw new MachineFault('not_storable', `${where} ${what}, which cannot be stored. Use JSON or a Date.`);
  }
  function at(key: string | number, member: unknown): Json {
    path.push(key);
    const json = visit(member);
    path.pop();
    return json;
  }
  function visit(each: unknown): Json {
    if (++count > MAX_VALUES) throw new MachineFault('too_large', `It holds over ${MAX_VALUES} values.`);
    if (each === null || typeof each === 'string' || typeof each === 'boolean') return each;
    if (typeof each === 'number') return Number.isFinite(each) ? each : refuse(`is ${each}`);
    if (each === undefined) return { $undefined: true };
    if (typeof each !== 'object') refuse(`is a ${typeof each}`);
    if (isDate(each)) return { $date: each.toJSON() ?? refuse('is an invalid Date') };
    const key = keyOf?.(each);
    if (key !== undefined) return { $actor: key };
    const isInstance = !Array.isArray(each) && !isPlainObject(each);
    // A collection's entries are not its fields, so flattening it would lose them.
    if (isInstance && (!flattens || Symbol.iterator in each))
      refuse(`is an instance of ${each.constructor?.name}`);
    if (ancestors.has(each)) refuse('is a circular reference');
    if (ancestors.size === MAX_DEPTH) refuse(`is nested over ${MAX_DEPTH} levels deep`);

    ancestors.add(each);
    const own =
      isInstance && 'toJSON' in each && typeof each.toJSON === 'function' ? visit(each.toJSON()) : undefined;
    const json =
      own ?? (Array.isArray(each) ? Array.from(each, (item, index) => at(index, item)) : fieldsOf(each));
    ancestors.delete(each);
    return json;
  }
  function fieldsOf(object: object): JsonObject {
    const fields = Object.entries(object).filter(
      ([, field]) => !(dropsUndefined && field === undefined) && !(flattens && typeof field === 'function'),
    );
    return Object.fromEntries(fields.map(([key, field]) => [key.replace(/^\$/, '$$$$'), at(key, field)]));
  }
  return visit(value);
}

export function decode(json: Json | undefined, actorAt?: (key: number) => unknown): unknown {
  if (Array.isArray(json)) return json.map((item) => decode(item, actorAt));
  if (!isJsonObject(json)) return json;
  if (json.$undefined) return undefined;
  if (typeof json.$date === 'string') return new Date(json.$date);
  if (typeof json.$actor === 'number') return actorAt?.(json.$actor);
  return Object.fromEntries(
    Object.entries(json).map(([key, field]) => [key.replace(/^\$\$/, '$$'), decode(field, actorAt)]),
  );
}
