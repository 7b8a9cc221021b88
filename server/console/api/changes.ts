// One signal for "the server may know more than the screen". Streams and commands raise it; resources reload.
const GATHER_MS = 120;

const listeners = new Set<() => void>();
let isGathering = false;

/** A burst of these causes one reload. */
export function announceChange(): void {
  if (isGathering) return;
  isGathering = true;
  setTimeout(() => {
    isGathering = false;
    for (const listener of listeners) listener();
  }, GATHER_MS);
}

export function onChange(listener: () => void, signal: AbortSignal): void {
  listeners.add(listener);
  signal.addEventListener('abort', () => listeners.delete(listener));
}
