import type { Listener } from '../notifier.ts';
import { Topics } from '../topics.ts';
import { type Client, copyOf } from './client.ts';

/** A subscriber sends nothing by itself, so only a ping shows that its server has gone silent. */
const PING_MS = 3000;

/** Listens to Redis channels, over one connection that opens with the first listener. */
export class Signals {
  readonly #source: Client;
  readonly #onError: (error: unknown) => void;
  readonly #topics = new Topics();
  #subscriber: Client | undefined;
  #pings: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(source: Client, onError: (error: unknown) => void) {
    this.#source = source;
    this.#onError = onError;
  }

  async subscribe(channel: string, listener: Listener): Promise<() => void> {
    if (this.#isClosed) return () => {};
    const subscriber = (this.#subscriber ??= this.#connect());
    const remove = this.#topics.add(channel, listener);
    // If this fails, the next `ready` makes up for it.
    await subscriber.subscribe(channel).catch(this.#onError);
    return () => {
      remove();
      if (!this.#topics.has(channel) && !this.#isClosed) subscriber.unsubscribe(channel).catch(() => {});
    };
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#pings);
    this.#subscriber?.disconnect();
  }

  #connect(): Client {
    const subscriber = copyOf(this.#source, { autoResubscribe: false });
    subscriber.on('message', (channel: string, message: string) => this.#topics.tell(channel, message));
    subscriber.on('ready', () => {
      const channels = this.#topics.names();
      if (channels.length === 0) return;
      subscriber.subscribe(...channels).then(
        () => this.#topics.tellAll(),
        () => {},
      );
    });
    this.#pings = setInterval(() => void subscriber.ping().catch(() => {}), PING_MS).unref();
    return subscriber;
  }
}
