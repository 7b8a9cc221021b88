/** Time that moves only when told to. */
export class Clock {
  now = Date.UTC(2030, 0, 1);
  readonly #timers = new Set<{ at: number; ring: () => void }>();

  after(ms: number, ring: () => void): () => void {
    const timer = { at: this.now + ms, ring };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  /** Moves to the time of the next timer, and says whether there is one. */
  skip(): boolean {
    if (this.#timers.size === 0) return false;
    this.now = Math.max(this.now, Math.min(...this.#timers.values().map(({ at }) => at)));
    return true;
  }

  /** Says whether any timer was due. */
  ringDue(): boolean {
    const due = [...this.#timers].filter(({ at }) => at <= this.now).sort((a, b) => a.at - b.at);
    for (const timer of due) if (this.#timers.delete(timer)) timer.ring();
    return due.length > 0;
  }
}
