import { inspect, isDeepStrictEqual, types } from 'node:util';
import { isError, messageOf } from '../../guardrails/errors.ts';
import { exactBigint, isDeeperThan, isJsonObject, jsonCopy } from '../../guardrails/json.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { headAndTail } from './evidence.ts';

/** Deeper values overflow the stack of whatever serializes them next. */
const DEEPEST = 200;

/** Whatever a tool returned, as JSON of a bounded size. The tool has acted by now, so this cannot refuse. */
export function storable(value: unknown, resultBytes: number): Json | undefined {
  if (value === undefined) return undefined;
  const text = typeof value === 'string' ? value : serialized(value);
  const bytes = Buffer.byteLength(text);
  if (bytes > resultBytes) {
    const chars = Math.floor((text.length * resultBytes) / bytes);
    return headAndTail(
      text,
      chars,
      (_, count) => `${count} characters were not stored: limits.resultBytes is ${resultBytes}`,
    );
  }
  if (typeof value === 'string') return value;
  const json = JSON.parse(text) as Json;
  return isDeeperThan(json, DEEPEST) ? text : json;
}

function serialized(value: unknown): string {
  try {
    return JSON.stringify(value, withContent) ?? 'null';
  } catch {
    // It holds a cycle, or a getter that throws.
    return JSON.stringify(inspect(value, { depth: 8, maxArrayLength: 10_000, maxStringLength: null }));
  }
}

/** Replaces what `JSON.stringify` would refuse or leave empty, and what `JSON.parse` would round. */
function withContent(key: string, value: unknown): unknown {
  if (!isJsonObject(value)) return exactBigint(key, value);
  if (types.isMap(value)) {
    return value.keys().every((key) => typeof key === 'string') ? Object.fromEntries(value) : [...value];
  }
  if (isCollection(value)) return [...value];
  if (types.isAnyArrayBuffer(value)) return [...new Uint8Array(value)];
  if (types.isRegExp(value)) return String(value);
  if (isError(value)) return contentOf(value);
  // What JSON.rawJSON makes.
  const raw = Object.getPrototypeOf(value) === null && Object.isFrozen(value) && value.rawJSON;
  return typeof raw === 'string' && /^-?\d+$/.test(raw) ? exactBigint(key, BigInt(raw)) : value;
}

/** Not every iterable: a generator may never end, and an SDK's page of results fetches more. */
function isCollection(value: object): value is Iterable<unknown> {
  const tag = String(Reflect.get(value, Symbol.toStringTag));
  return /^(Set|Headers|URLSearchParams|FormData|(Array|Map|Set|RegExp String) Iterator)$/.test(tag);
}

/** The stack is left out: the model has no use for it, and it names the server's files. */
function contentOf(error: Error): object {
  const errors: unknown = Reflect.get(error, 'errors');
  const own = Object.fromEntries(Object.entries(error));
  return { name: error.name, message: messageOf(error), cause: error.cause, errors, ...own };
}

const LONGEST_FIELD = 16_000;

/**
 * The `name` of what was thrown, and those of its own fields that are short, plain JSON. An HTTP client's request,
 * which holds its keys, is not plain JSON.
 */
export function fieldsOfThrown(thrown: unknown): JsonObject {
  const fields: [string, Json][] = [];
  try {
    if (isError(thrown)) fields.push(['name', messageOf(thrown.name)]);
    for (const [key, field] of Object.entries(isJsonObject(thrown) ? thrown : {})) {
      const copy = jsonCopy(field);
      const isKept =
        copy !== undefined && isDeepStrictEqual(copy, field) && JSON.stringify(copy).length <= LONGEST_FIELD;
      if (isKept) fields.push([key, copy]);
    }
  } catch {
    // A getter threw. The fields before it are still of use.
  }
  return Object.fromEntries(fields);
}
