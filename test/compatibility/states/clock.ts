/** A clock that starts at a given time, runs at the real speed, and can skip ahead. */
export function skippingClock(startAt: number) {
  let offsetMs = startAt - Date.now();
  const timers = new Set<() => void>();
  const now = () => Date.now() + offsetMs;

  function after(ms: number, ring: () => void) {
    const dueAt = now() + ms;
    let timeout: NodeJS.Timeout | undefined;
    function stop() {
      clearTimeout(timeout);
      timers.delete(schedule);
    }
    function schedule() {
      clearTimeout(timeout);
      timeout = setTimeout(() => (stop(), ring()), Math.max(0, dueAt - now()));
    }
    timers.add(schedule);
    schedule();
    return stop;
  }

  function skipTo(at: number) {
    offsetMs += Math.max(0, at - now());
    for (const schedule of timers) schedule();
  }
  return { now, after, skipTo };
}
