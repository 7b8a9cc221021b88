import type { Environment } from '../environment.ts';
import type { Listener } from '../stores/notifier.ts';
import type { Connection } from '../stores/store.ts';
import type { Clock } from './clock.ts';

interface StoreHooks {
  /** Takes the place of the store's own. */
  commit: Connection['commit'];
  /** Called as each request to the store begins, and as it ends. */
  onUse?: () => void;
  onPublish?: (topic: string, message: string) => void;
}

/** A process that a freeze cuts off from its store and its timers. To everyone else that is `kill -9`. */
export class Freezable {
  #frozen: PromiseWithResolvers<void> | undefined;

  get isFrozen(): boolean {
    return this.#frozen !== undefined;
  }

  freeze(): void {
    this.#frozen ??= Promise.withResolvers();
  }

  thaw(): void {
    this.#frozen?.resolve();
    this.#frozen = undefined;
  }

  /** Awaiting this stops the caller for as long as the freeze lasts. */
  protected get thawed(): Promise<void> | undefined {
    return this.#frozen?.promise;
  }

  protected timersOn(clock: Clock): Environment['after'] {
    return (ms, ring) => clock.after(ms, () => (this.thawed ? void this.thawed.then(ring) : ring()));
  }

  protected connectionTo(real: Connection, { commit, onUse, onPublish }: StoreHooks): Connection {
    const unlessFrozen =
      (listener: Listener): Listener =>
      (message) =>
        this.isFrozen || listener(message);
    const immediate: Partial<Connection> = {
      kind: real.kind,
      notifier: {
        remind: (...args) => real.notifier.remind(...args),
        subscribe: (topic, listener) => real.notifier.subscribe(topic, unlessFrozen(listener)),
        onReminder: (agents, wake) =>
          real.notifier.onReminder(agents, async (id) => (this.isFrozen ? undefined : wake(id))),
        publish: (topic, message) => {
          onPublish?.(topic, message);
          real.notifier.publish(topic, message);
        },
      },
    };
    return new Proxy(real, {
      get: (_, name: keyof Connection) => {
        if (name in immediate || !(name in real)) return immediate[name];
        return async (...args: [never]) => {
          await this.thawed;
          onUse?.();
          const method = real[name] as (...given: unknown[]) => unknown;
          const result = await (name === 'commit' ? commit(...args) : method.apply(real, args));
          onUse?.();
          await this.thawed;
          return result;
        };
      },
    });
  }
}
