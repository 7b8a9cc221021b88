import { messageOf } from '../errors.ts';
import { canonical, isDeeperThan, isJsonObject } from '../json.ts';
import type { Json, JsonObject } from '../types.ts';
import { type ReadOptions, readValue } from './reader.ts';

export interface ArgumentLimits extends ReadOptions {
  argumentBytes: number;
  argumentDepth: number;
}

export type ParsedArguments = { ok: true; value: JsonObject } | { ok: false; problem: string };

const MAX_ENCODINGS = 3;
/** What may come before the arguments: a fence, with or without words ahead of it, or a tag. */
const OPENING = /^(?:[^{["`]*```+\w*|\s*<[^<>{]*>)?/;
/** JSON.parse rounds such numbers without a word, so they take the slow path. */
const LONG_NUMBER = /\d{16}|\d[eE]\+?\d{3}/;
const OBJECT_START = /\{\s*(?:["'}]|[\w$]+\s*(?::|$)|$)/y;

/** Reads a call's arguments, from the provider's string or from a value that is already parsed. */
export function parseArguments(raw: unknown, limits: ArgumentLimits): ParsedArguments {
  try {
    return parseText(typeof raw === 'string' ? raw : textOf(raw, limits), limits);
  } catch (error) {
    return unreadable(messageOf(error));
  }
}

function refuse(problem: string): ParsedArguments {
  return { ok: false, problem };
}

function unreadable(why: string): ParsedArguments {
  return refuse(`The arguments cannot be read: ${why}. Send the call again with one complete JSON object.`);
}

function checkDepth(value: unknown, { argumentDepth }: ArgumentLimits): void {
  if (isDeeperThan(value, argumentDepth)) {
    throw new RangeError(`they are nested deeper than the limit of ${argumentDepth} levels`);
  }
}

function textOf(raw: unknown, limits: ArgumentLimits): string {
  if (raw === undefined) return '';
  checkDepth(raw, limits);
  const text: string | undefined = JSON.stringify(raw, (key, value: unknown) => {
    if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError(`${key} is ${value}`);
    return value;
  });
  return text ?? 'null';
}

function parseText(text: string, limits: ArgumentLimits, encodings = 1): ParsedArguments {
  if (isLargerThan(text, limits.argumentBytes)) {
    return refuse(
      `The arguments are over the limit of ${limits.argumentBytes} bytes. Send less in one call.`,
    );
  }
  if (text.trim() === '') return { ok: true, value: {} };

  const value = parseStrictly(text) ?? parseLeniently(text, limits);
  const isEncodedAgain = typeof value === 'string' && /^\s*(?:[{"`]|$)/.test(value);
  if (isEncodedAgain && encodings < MAX_ENCODINGS) return parseText(value, limits, encodings + 1);
  if (!isJsonObject(value)) {
    return refuse(`The arguments must be a JSON object with named fields, not ${kindOf(value)}.`);
  }
  checkDepth(value, limits);
  return { ok: true, value };
}

function kindOf(value: Json): string {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'a list' : `a ${typeof value}`;
}

function isLargerThan(text: string, bytes: number): boolean {
  // A UTF-16 unit takes one to three bytes, so most text needs no encoding.
  if (text.length * 3 <= bytes) return false;
  return text.length > bytes || new TextEncoder().encode(text).length > bytes;
}

function parseStrictly(text: string): Json | undefined {
  if (LONG_NUMBER.test(text)) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function parseLeniently(text: string, limits: ArgumentLimits): Json {
  const { value, end } = readOrThrow(text, OPENING.exec(text)?.[0].length ?? 0, limits);
  const rest = text.slice(end);
  if (typeof value === 'string' && !/^[\s`]*$/.test(rest)) throw new SyntaxError('they are not an object');
  if (isJsonObject(value)) {
    checkDepth(value, limits);
    checkRest(rest, canonical(value), limits);
  }
  return value;
}

function readOrThrow(text: string, start: number, options: ReadOptions): { value: Json; end: number } {
  const reading = readValue(text, start, options);
  if (reading.ok) return reading;
  throw new SyntaxError(reading.isCutOff ? 'they are cut off before their end' : reading.problem);
}

/** Prose, markup and the same object again may follow the arguments. More arguments may not. */
function checkRest(after: string, first: string, options: ReadOptions): void {
  const closedEarly = 'the object closes before its text ends, perhaps at a quote that is not escaped';
  const rest = after.replace(/^[\s}]*/, '');
  if (/^(?:["']|,\s*(?:["']|[\w$]+\s*:))/.test(rest)) throw new SyntaxError(closedEarly);

  let openBraces = 0;
  for (let at = 0; at < rest.length; at += 1) {
    if (rest[at] === '}' && --openBraces < 0) throw new SyntaxError(closedEarly);
    if (rest[at] !== '{') continue;
    OBJECT_START.lastIndex = at;
    if (OBJECT_START.test(rest)) {
      const { value, end } = readOrThrow(rest, at, options);
      if (canonical(value) !== first) throw new SyntaxError('they hold two different objects');
      at = end - 1;
    } else {
      openBraces += 1;
    }
  }
}
