import type { Listener } from './notifier.ts';

/** The names under which processes signal each other. */
export const topic = {
  /** Pieces of the reply that is streaming. */
  deltas: (sessionId: string): string => `deltas:${sessionId}`,
  /** The session's journal grew. */
  session: (id: string): string => `session:${id}`,
  /** The run's status changed. */
  run: (id: string): string => `run:${id}`,
  /** A session that this worker holds got mail, or a commit from another process. */
  worker: (id: string): string => `worker:${id}`,
  feed: 'feed',
};

/** The listeners of one process, by topic. */
export class Topics {
  readonly #listeners = new Map<string, Set<Listener>>();

  names(): string[] {
    return [...this.#listeners.keys()];
  }

  has(name: string): boolean {
    return this.#listeners.has(name);
  }

  add(name: string, listener: Listener): () => void {
    const listeners = this.#listeners.get(name) ?? new Set();
    this.#listeners.set(name, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(name);
    };
  }

  tell(name: string, message?: string): void {
    for (const listener of this.#listeners.get(name) ?? []) listener(message);
  }

  /** For when signals may have been missed. */
  tellAll(): void {
    for (const name of this.names()) this.tell(name);
  }
}
