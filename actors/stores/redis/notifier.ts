import { messageOf } from '../../../guardrails/errors.ts';
import type { Logger } from '../../../harness/agent/logger.ts';
import type { Listener, Notifier } from '../notifier.ts';
import type { SessionKey } from '../store.ts';
import type { Namespace } from './namespace.ts';
import { Reminders } from './reminders.ts';
import { Signals } from './signals.ts';

/** Signals travel by Pub/Sub, and reminders as BullMQ jobs. */
export class RedisNotifier implements Notifier {
  readonly #namespace: Namespace;
  readonly #prefix: string;
  readonly #logger: Logger;
  readonly #signals: Signals;
  readonly #reminders: Reminders;
  #hasWarned = false;

  constructor(namespace: Namespace, logger: Logger) {
    const { client, prefix, channelPrefix } = namespace;
    this.#namespace = namespace;
    this.#prefix = channelPrefix;
    this.#logger = logger;
    this.#signals = new Signals(client, this.#onError);
    this.#reminders = new Reminders(client, prefix, logger);
    // The scripts publish too, and cannot report a refusal, so this finds it out.
    this.publish('probe', '');
  }

  publish(topic: string, message: string): void {
    this.#namespace.client.publish(this.#prefix + topic, message).catch(this.#onError);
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

  /** An outage is reported by the commands that it fails. A lasting refusal would otherwise go unnoticed. */
  readonly #onError = (error: unknown): void => {
    if (this.#hasWarned || !/^(NOPERM|ERR unknown command)/.test(messageOf(error))) return;
    this.#hasWarned = true;
    this.#logger.warn(
      { channels: `${this.#prefix}*` },
      'Redis refuses Pub/Sub, so live text is lost, and readers and cancels are seconds late. ' +
        'Allow this user PUBLISH and SUBSCRIBE on these channels.',
    );
  };
}
