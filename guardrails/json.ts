import type { Json, JsonObject } from './types.ts';

/** JSON text with sorted keys, so that equal values give equal text. */
export function canonical(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(',')}]`;
  if (!isJsonObject(value)) return JSON.stringify(value);
  const members: string[] = [];
  for (const key of Object.keys(value).sort()) {
    const member = value[key];
    if (member !== undefined) members.push(`${JSON.stringify(key)}:${canonical(member)}`);
  }
  return `{${members.join(',')}}`;
}

/** Whether this is an object and not a list. Its members are not looked at. */
export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Whether objects and lists nest more than `levels` deep. `{}` is one level, and a cycle is too deep. */
export function isDeeperThan(value: unknown, levels: number): boolean {
  const pending = [{ value, level: 1 }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (typeof next.value !== 'object' || next.value === null) continue;
    if (next.level > levels) return true;
    for (const member of Object.values(next.value)) {
      if (typeof member === 'object') pending.push({ value: member, level: next.level + 1 });
    }
  }
  return false;
}

/** The value as it would come back from a store, or `undefined` if it cannot be written as JSON. */
export function jsonCopy(
  value: unknown,
  replacer?: (key: string, value: unknown) => unknown,
): Json | undefined {
  try {
    return JSON.parse(JSON.stringify(value, replacer));
  } catch {
    return undefined;
  }
}

/** A replacer for `JSON.stringify`: a bigint becomes a number if that is exact, and otherwise its digits. */
export function exactBigint(_key: string, value: unknown): unknown {
  if (typeof value !== 'bigint') return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

/** A deep copy. For small values it is many times quicker than `structuredClone`. */
export function cloneJson<Value extends Json>(value: Value): Value {
  return JSON.parse(JSON.stringify(value)) as Value;
}
