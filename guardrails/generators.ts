/**
 * What a function's result comes to. Calling a generator function runs none of its body, so a generator
 * is run to its end here, and gives its last value. An abort stops it at its next `yield`.
 */
export async function finalValue(returned: unknown, signal?: AbortSignal): Promise<unknown> {
  const result: unknown = await returned;
  if (!isGenerator(result)) return result;
  let last: unknown;
  for (;;) {
    const { done, value } = await result.next();
    if (done) return value === undefined ? last : value;
    last = await value;
    if (signal?.aborted) {
      await result.return?.();
      signal.throwIfAborted();
    }
  }
}

/** Being iterable is not enough: an SDK's page of results is data, and iterating it fetches more pages. */
function isGenerator(value: unknown): value is Iterator<unknown> | AsyncIterator<unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const has = (method: PropertyKey): boolean => typeof Reflect.get(value, method) === 'function';
  return has('next') && (has(Symbol.asyncIterator) || (has(Symbol.iterator) && has('throw')));
}
