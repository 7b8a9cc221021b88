import type { Queue, Worker } from 'bullmq';
import { messageOf } from '../../../guardrails/errors.ts';
import type { Logger } from '../../../harness/agent/logger.ts';
import { within } from '../../../harness/tools/within.ts';
import type { SessionKey } from '../store.ts';
import { type Client, copyOf } from './client.ts';

/** A later deadline is left to the sweep, so that approvals that wait for days keep no jobs. */
const HORIZON_MS = 60_000;
const CLOSE_WAIT_MS = 500;

/** A job lasts only until its session is taken. From then on the session's lease covers a crash. */
const WORKER = { concurrency: 16, lockDuration: 10_000, stalledInterval: 10_000, maxStalledCount: 100 };

/** Wake-ups and near deadlines as BullMQ jobs: a queue for each agent, and each job for one worker. */
export class Reminders {
  readonly #source: Client;
  readonly #prefix: string;
  readonly #logger: Logger;
  readonly #queues = new Map<string, Queue<string>>();
  readonly #workers: Worker<string>[] = [];
  readonly #sending = new Set<Promise<void>>();
  #client: Client | undefined;
  #isClosed = false;

  constructor(source: Client, prefix: string, logger: Logger) {
    this.#source = source;
    this.#prefix = `${prefix}bull`;
    this.#logger = logger;
  }

  remind({ id, agent }: SessionKey, delayMs: number): void {
    if (delayMs > HORIZON_MS) return;
    const sending = this.#withBull(async (bull) => {
      let queue = this.#queues.get(agent);
      if (!queue) {
        queue = new bull.Queue(queueName(agent), {
          ...this.#options(),
          streams: { events: { maxLen: 100 } },
        });
        this.#queues.set(agent, queue.on('error', ignore));
      }
      await queue.add('wake', id, {
        delay: Math.max(0, delayMs),
        removeOnComplete: true,
        removeOnFail: true,
      });
    });
    this.#sending.add(sending);
    void sending.then(() => this.#sending.delete(sending));
  }

  listen(agents: string[], wake: (sessionId: string) => Promise<void>): void {
    void this.#withBull((bull) => {
      for (const agent of agents) {
        const worker = new bull.Worker<string>(queueName(agent), ({ data }) => wake(data), {
          ...this.#options(),
          ...WORKER,
        });
        this.#workers.push(worker.on('error', ignore));
      }
    });
  }

  async close(): Promise<void> {
    await within(CLOSE_WAIT_MS, () => Promise.all(this.#sending)).catch(ignore);
    this.#isClosed = true;
    const closing = [
      ...this.#workers.map((worker) => worker.close(true)),
      ...this.#queues.values().map((queue) => queue.close()),
    ];
    await within(CLOSE_WAIT_MS, () => Promise.allSettled(closing)).catch(ignore);
    this.#client?.disconnect();
  }

  async #withBull(work: (bull: typeof import('bullmq')) => void | Promise<void>): Promise<void> {
    try {
      const bull = await import('bullmq');
      if (!this.#isClosed) await work(bull);
    } catch (error) {
      if (!this.#isClosed) {
        this.#logger.warn({ error: messageOf(error) }, 'BullMQ failed. The sweep stands in for it.');
      }
    }
  }

  #options(): { connection: Client; prefix: string; skipVersionCheck: true } {
    this.#client ??= this.#connect();
    return { connection: this.#client, prefix: this.#prefix, skipVersionCheck: true };
  }

  /**
   * Each BullMQ worker blocks on a duplicate of this client. One that is closed during an outage
   * connects its duplicate again, and so would keep the process alive for good.
   */
  #connect(): Client {
    const client = copyOf(this.#source, {
      maxRetriesPerRequest: null,
      commandTimeout: undefined,
      // Longer than a worker blocks while it waits for a job.
      socketTimeout: 15_000,
    });
    const duplicate: (...args: never[]) => Client = client.duplicate.bind(client);
    return Object.assign(client, {
      duplicate: (...args: never[]): Client => {
        const copy = duplicate(...args).on('error', ignore);
        const connect = copy.connect.bind(copy);
        return Object.assign(copy, { connect: () => (this.#isClosed ? Promise.resolve() : connect()) });
      },
    });
  }
}

/** BullMQ refuses a colon in a queue's name. */
function queueName(agent: string): string {
  return encodeURIComponent(agent);
}

/** An outage is reported once, by the dispatcher, and not by every connection. */
function ignore(): void {}
