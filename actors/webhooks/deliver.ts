// Runs the delivery chart for one event: each state names an effect or a deadline, and gets back an event.
import { createActor } from 'xstate';
import { delivery, type DeliveryContext, type DeliveryEvent } from '../../machines/delivery.ts';
import type { Meta } from '../../machines/meta.ts';
import type { StoredEvent } from '../api/events.ts';
import { sleep } from '../environment.ts';
import type { Services } from '../runs/services.ts';
import type { Address } from './address.ts';
import type { Cursor } from './cursor.ts';

export interface Delivery {
  services: Services;
  address: Address;
  cursor: Cursor;
  event: StoredEvent;
  /** Aborted when the lease is lost, or the runtime closes. */
  signal: AbortSignal;
}

const EFFECTS: Record<string, (work: Delivery, context: DeliveryContext) => Promise<DeliveryEvent>> = {
  async check({ services, event }) {
    const [next] = await services.store.feed({ cursor: event.id - 1, limit: 1 });
    return { type: 'checked', exists: next?.position === event.id };
  },

  async send({ services: { env, limits, logger }, address, cursor, event, signal }, { failures }) {
    if (!cursor.isHeld) return { type: 'lost' };
    const request = new AbortController();
    const abort = (): void => request.abort(new Error(`It did not answer within ${limits.webhookMs} ms.`));
    const stopTimer = env.after(limits.webhookMs, abort);
    signal.addEventListener('abort', abort);
    const failure = await address.post(`msg_${cursor.stream}_${event.id}`, event, env.now(), request.signal);
    signal.removeEventListener('abort', abort);
    stopTimer();
    if (!failure) return { type: 'accepted' };
    if (signal.aborted) return { type: 'lost' };
    logger.warn(
      { webhook: address.label, event: event.id, attempt: failures + 1, error: failure.reason },
      'A webhook was not delivered, and will be sent again.',
    );
    return { type: 'failed', at: env.now(), jitter: env.random(), retryAfterMs: failure.retryAfterMs };
  },

  async record({ cursor, event }) {
    cursor.position = event.id;
    return { type: (await cursor.save()) ? 'recorded' : 'lost' };
  },
};

async function step(
  work: Delivery,
  { effect, deadline }: Meta<DeliveryContext>,
  context: DeliveryContext,
): Promise<DeliveryEvent> {
  const { services, signal } = work;
  const name = effect?.(context)?.name;
  // What the receiver has accepted is recorded even during a shutdown.
  if (signal.aborted && name !== 'record') return { type: 'lost' };
  const handler = EFFECTS[name ?? ''];
  if (handler) return handler(work, context);
  await sleep(services.env, (deadline?.(context) ?? 0) - services.env.now(), signal);
  return { type: 'deadline', at: services.env.now() };
}

/** False if this worker must stop serving the address. */
export async function deliver(work: Delivery): Promise<boolean> {
  const actor = createActor(delivery).start();
  for (;;) {
    const snapshot = actor.getSnapshot();
    if (snapshot.status !== 'active') return !snapshot.matches('abandoned');
    const [meta = {}] = Object.values(snapshot.getMeta());
    actor.send(await step(work, meta, snapshot.context));
  }
}
