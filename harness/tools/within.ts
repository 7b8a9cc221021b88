/** Sets a timer, and gives what stops it. */
export type After = (ms: number, then: () => void) => () => void;

export const afterRealMs: After = (ms, then) => {
  const timer = setTimeout(then, ms);
  return () => clearTimeout(timer);
};

/** Awaits work that may never end, for `limitMs` or until `signal` aborts. It leaves no timer behind. */
export async function within<T>(
  limitMs: number,
  work: () => T,
  signal?: AbortSignal,
  after: After = afterRealMs,
): Promise<Awaited<T>> {
  signal?.throwIfAborted();
  const { promise: interrupted, reject } = Promise.withResolvers<never>();
  const abort = (): void => reject(signal?.reason);
  const stopTimer = after(limitMs, () => reject(new Error(`It did not finish within ${limitMs} ms.`)));
  signal?.addEventListener('abort', abort);
  try {
    return await Promise.race([interrupted, (async () => work())()]);
  } finally {
    stopTimer();
    signal?.removeEventListener('abort', abort);
  }
}
