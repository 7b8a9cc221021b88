import type { SessionKey } from './store.ts';

/** Called with no message when signals may have been missed, so the listener should read the store. */
export type Listener = (message?: string) => void;

/**
 * How processes tell each other to look at the store. Signals and reminders only cut latency: they may be
 * lost, delayed or repeated, and `Connection.due` is the authority on what needs a worker.
 */
export interface Notifier {
  publish(topic: string, message: string): void;
  /** Resolves once the listener will hear what is published, with the function that unsubscribes. */
  subscribe(topic: string, listener: Listener): Promise<() => void>;
  /** Asks for one worker to wake the session after that delay. */
  remind(session: SessionKey, delayMs: number): void;
  /** `wake` gets no id when the store cannot say which session is due. */
  onReminder(agents: string[], wake: (sessionId?: string) => Promise<void>): void;
}
