// JSON has no dates, and a double holds an integer exactly only up to 2^53. Both are stored as strings,
// and become a Date or a bigint just before the tool's schema sees them.
import { z } from 'zod';
import { admits } from '../../guardrails/normalize/shapes.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import type { Fault } from '../../guardrails/wording.ts';
import { mapValue, type Tree } from './values.ts';

/** Detent's own keyword, for a schema that takes a native value. No model is shown it. */
export const NATIVE = 'x-detent-native';
export const NATIVE_SCHEMAS = {
  date: { type: 'string', format: 'date-time', [NATIVE]: 'date' },
  bigint: { type: 'integer', [NATIVE]: 'bigint' },
} as const;

const INTEGER = /^-?(?:0|[1-9]\d*)$/;
/** A double keeps 15 significant digits of any number. */
const MANY_DIGITS = /[1-9]\d{14,}[1-9]/;
/** A time with no offset is refused, since it would depend on the worker's time zone. */
const isoDate = z.union([
  z.iso.date(),
  z.iso.datetime({ offset: true }),
  z.iso.datetime({ offset: true, precision: -1 }),
]);

type Shapes = JsonObject[];

const takes = (shapes: Shapes, kind: keyof typeof NATIVE_SCHEMAS): boolean =>
  shapes.some((shape) => shape[NATIVE] === kind);
const takesAsItIs = (shapes: Shapes, leaf: Json): boolean =>
  shapes.length === 0 || shapes.some((shape) => shape[NATIVE] === undefined && admits(shape, leaf));
const hasType = (shapes: Shapes, type: string): boolean =>
  shapes.some((shape) => [shape.type].flat().includes(type));
const digitsOf = (integer: number): string => integer.toLocaleString('en-US', { useGrouping: false });

/** Whether this is the digits of an integer that a number would round. */
function isLargeInteger(leaf: Json): leaf is string {
  return typeof leaf === 'string' && INTEGER.test(leaf) && digitsOf(Number(leaf)) !== leaf;
}

/** A quick test that spares almost every call the walks below. */
export function hasLongNumber(value: Json): boolean {
  return /\d{16}/.test(JSON.stringify(value));
}

/** The value with a Date or a bigint wherever the schema takes one, and the dates that cannot be read. */
export function revive(value: Json, schema: JsonObject): { value: unknown; faults: Fault[] } {
  const faults: Fault[] = [];
  const revived = mapValue<unknown>(value, schema, {
    leaf(leaf, shapes, path) {
      if (takesAsItIs(shapes, leaf)) return leaf;
      const text = typeof leaf === 'number' && Number.isInteger(leaf) ? digitsOf(leaf) : leaf;
      if (takes(shapes, 'bigint') && typeof text === 'string' && INTEGER.test(text)) return BigInt(text);
      if (!takes(shapes, 'date') || typeof leaf !== 'string') return leaf;
      if (isoDate.safeParse(leaf).success) return new Date(leaf);
      faults.push({ path, message: 'Expected an ISO date, or a time with its offset: 2025-03-01T09:00:00Z' });
      return leaf;
    },
  });
  return { value: revived, faults };
}

/** For a plain JSON Schema: converts the digits of each large integer that stands where an `integer` belongs. */
export function mapLargeIntegers<Big>(
  value: Json,
  schema: JsonObject,
  convert: (digits: string) => Big,
): Tree<Json | Big> {
  return mapValue(value, schema, {
    leaf: (leaf, shapes) =>
      isLargeInteger(leaf) && hasType(shapes, 'integer') && !takesAsItIs(shapes, leaf) ? convert(leaf) : leaf,
  });
}

/** The integers that may have been rounded on their way here, by a provider's package or an HTTP client. */
export function roundingFaults(value: Json, schema: JsonObject): Fault[] {
  const faults: Fault[] = [];
  mapValue(value, schema, {
    leaf(leaf, shapes, path) {
      if (typeof leaf !== 'number' || Math.abs(leaf) <= Number.MAX_SAFE_INTEGER) return;
      if (!MANY_DIGITS.test(`${leaf}`) || (Math.abs(leaf) >= 1e21 && hasType(shapes, 'number'))) return;
      faults.push({
        path,
        message: 'A number this large may have been rounded. Write its digits as a string',
      });
    },
  });
  return faults;
}

/** The strings of digits that the schema would round, as `z.coerce.number()` does. */
export function overflowFaults(value: Json, schema: JsonObject, anyIntegerIsExact: boolean): Fault[] {
  const faults: Fault[] = [];
  mapValue(value, schema, {
    leaf(leaf, shapes, path) {
      if (!isLargeInteger(leaf) || takesAsItIs(shapes, leaf) || takes(shapes, 'bigint')) return;
      if (hasType(shapes, 'integer') ? !anyIntegerIsExact : hasType(shapes, 'number')) {
        faults.push({ path, message: 'It is too large for this field to hold exactly' });
      }
    },
  });
  return faults;
}

export function withoutMarks(schema: JsonObject): JsonObject {
  return JSON.parse(JSON.stringify(schema, (key, value: unknown) => (key === NATIVE ? undefined : value)));
}

/** As `JSON.parse`, but an integer above 2^53 becomes the string of its digits. */
export function parseKeepingDigits(text: string): Json {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
    typeof value === 'number' ? keepDigits(value, context?.source ?? '') : value,
  );
}

/** The number that was read from `literal`, or the literal itself if that is an integer above 2^53. */
export function keepDigits(value: number, literal: string): number | string {
  return !Number.isSafeInteger(value) && INTEGER.test(literal) ? literal : value;
}

/** A copy that `JSON.stringify` can write, with each bigint as a JSON number of the same digits. */
export function withRawIntegers(value: unknown): unknown {
  // TypeScript's library does not have it yet.
  const json = JSON as JSON & { rawJSON: (text: string) => unknown };
  if (typeof value === 'bigint') return json.rawJSON(String(value));
  if (Array.isArray(value)) return value.map(withRawIntegers);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withRawIntegers(member)]));
}
