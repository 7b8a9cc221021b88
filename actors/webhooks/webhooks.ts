// Sends the feed to each webhook. Every address has a loop of its own, apart from the runs and the other addresses.
import { messageOf } from '../../guardrails/errors.ts';
import type { RuntimeOptions } from '../api/runtime.ts';
import { sleep } from '../environment.ts';
import { feedOf } from '../queries/streams.ts';
import type { Worker } from '../runs/services.ts';
import { type Address, addressesOf } from './address.ts';
import { Cursor, register } from './cursor.ts';
import { deliver } from './deliver.ts';

export interface Webhooks {
  start(): void;
  /** Call it once `services.closing` is aborted. */
  stop(): Promise<void>;
}

/** Checks the webhooks and stores a cursor for each new one. Call it before the worker can add to the feed. */
export async function webhooksOf(worker: Worker, given: RuntimeOptions['webhooks'] = []): Promise<Webhooks> {
  const addresses = await addressesOf(given);
  for (const address of addresses) await register(worker.services, address);
  let loops: Promise<void>[] = [];
  return {
    start() {
      if (worker.options.concurrency > 0) loops = addresses.map((address) => contend(worker, address));
    },
    async stop() {
      await Promise.all(loops);
    },
  };
}

/** Serves the address whenever this worker can take its lease. */
async function contend(worker: Worker, address: Address): Promise<void> {
  const { services } = worker;
  const { env, logger, closing, leaseMs } = services;
  let lastError: string | undefined;
  while (!closing.aborted) {
    try {
      const cursor = await Cursor.take(services, address);
      if (cursor) await serve(worker, address, cursor).finally(() => cursor.release());
      lastError = undefined;
    } catch (thrown) {
      const error = messageOf(thrown);
      if (error !== lastError && !closing.aborted) {
        logger.warn({ webhook: address.label, error }, 'A webhook cannot be served. Trying again.');
      }
      lastError = error;
    }
    await sleep(env, leaseMs / 3, closing);
  }
}

async function serve(worker: Worker, address: Address, cursor: Cursor): Promise<void> {
  const { services } = worker;
  const signal = AbortSignal.any([cursor.signal, services.closing]);
  for await (const event of feedOf(worker, { after: cursor.position, signal })) {
    const isWanted = event.type !== 'feed.rewound' && address.wants(event.type);
    if (isWanted && !(await deliver({ services, address, cursor, event, signal }))) return;
    cursor.position = event.id;
  }
}
