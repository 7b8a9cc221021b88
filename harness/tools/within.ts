/** Awaits work that may never end, for `limitMs` or until `signal` aborts. It leaves no timer behind. */
export async function within<T>(limitMs: number, work: () => T, signal?: AbortSignal): Promise<Awaited<T>> {
  signal?.throwIfAborted();
  const { promise: interrupted, reject } = Promise.withResolvers<never>();
  const abort = (): void => reject(signal?.reason);
  const timer = setTimeout(() => reject(new Error(`It did not finish within ${limitMs} ms.`)), limitMs);
  signal?.addEventListener('abort', abort);
  try {
    return await Promise.race([interrupted, (async () => work())()]);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
  }
}
