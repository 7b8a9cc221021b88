import type { Logger } from '../../../harness/agent/logger.ts';
import type { Listener, Notifier } from '../notifier.ts';
import type { SessionKey } from '../store.ts';
import type { Client } from './client.ts';
import { Reminders } from './reminders.ts';
import { Signals } from './signals.ts';

/** Signals travel by Pub/Sub, and reminders as BullMQ jobs. */
export class RedisNotifier implements Notifier {
  readonly #client: Client;
  readonly #prefix: string;
  readonly #signals: Signals;
  readonly #reminders: Reminders;

  constructor(client: Client, prefix: string, logger: Logger) {
    this.#client = client;
    this.#prefix = prefix;
    this.#signals = new Signals(client);
    this.#reminders = new Reminders(client, prefix, logger);
  }

  publish(topic: string, message: string): void {
    this.#client.publish(this.#prefix + topic, message).catch(() => {});
  }

  subscribe(topic: string, listener: Listener): Promise<() => void> {
    return this.#signals.subscribe(this.#prefix + topic, listener);
  }

  remind(session: SessionKey, delayMs: number): void {
    this.#reminders.remind(session, delayMs);
  }

  onReminder(agents: string[], wake: (sessionId: string) => Promise<void>): void {
    this.#reminders.listen(agents, wake);
  }

  async close(): Promise<void> {
    await this.#reminders.close();
    this.#signals.close();
  }
}
