import { DetentError } from '../../../guardrails/errors.ts';
import { addressOf, type Client, copyOf, unavailable } from './client.ts';
import type { Namespace } from './namespace.ts';
import { type ScriptArgument, type ScriptName, SCRIPTS } from './scripts.ts';

const WAIT_MS = 2000;

interface Call {
  script: ScriptName;
  args: ScriptArgument[];
  resolve(reply: unknown): void;
  reject(error: unknown): void;
}

/**
 * Runs scripts whose replies count only once the replicas have what the primary held at that moment.
 * WAIT covers only the writes of its own connection, and blocks it. So these scripts have a connection
 * of their own, and those that arrive during one WAIT share the next.
 */
export class Replication {
  readonly #namespace: Namespace;
  readonly #replicas: number;
  readonly #queue: Call[] = [];
  #client: Client | undefined;
  #isSending = false;
  #isClosed = false;

  constructor(namespace: Namespace, replicas: number) {
    this.#namespace = namespace;
    this.#replicas = replicas;
  }

  /** Strings come back as bytes. A script whose reply is an error may still have run on the primary. */
  run(script: ScriptName, ...args: ScriptArgument[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#queue.push({ script, args, resolve, reject });
      if (!this.#isSending) void this.#drain();
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#disconnect();
  }

  async #drain(): Promise<void> {
    this.#isSending = true;
    while (this.#queue.length > 0) {
      const calls = this.#queue.splice(0);
      await this.#send(calls).catch((error: unknown) => {
        for (const call of calls) call.reject(unavailable(this.#namespace.client, error));
      });
    }
    this.#isSending = false;
  }

  async #send(calls: Call[]): Promise<void> {
    if (this.#isClosed) throw new Error('the connection is closed');
    const { client, prefix, channelPrefix } = this.#namespace;
    // A WAIT that was sent again after a failover would vouch for another server's writes.
    this.#client ??= copyOf(client, { autoResendUnfulfilledCommands: false, commandTimeout: 5000 });
    const pipeline = this.#client.pipeline();
    // The barrier is a write, so that WAIT also covers what the scripts before it only read.
    for (const { script, args } of [...calls, { script: 'detentBarrier' as const, args: [] }]) {
      // Not EVALSHA, which ioredis would repeat behind the WAIT if the server had forgotten the script.
      pipeline.callBuffer('eval', SCRIPTS[script], 2, prefix, channelPrefix, ...args);
    }
    const replies = (await pipeline.wait(this.#replicas, WAIT_MS).exec()) ?? [];

    // The next batch finds the primary anew, in case it has moved.
    if (replies.some(([error]) => error)) this.#disconnect();
    const failure = replies.slice(calls.length).find(([error]) => error)?.[0];
    if (failure) throw failure;
    const acknowledged = Number(replies.at(-1)?.[1]);
    if (!(acknowledged >= this.#replicas)) throw this.#shortfall(acknowledged);
    for (const [at, call] of calls.entries()) {
      const [error, reply] = replies[at] ?? [];
      if (error) call.reject(unavailable(client, error));
      else call.resolve(reply);
    }
  }

  #disconnect(): void {
    this.#client?.disconnect();
    this.#client = undefined;
  }

  #shortfall(acknowledged: number): DetentError {
    return new DetentError(
      'store_unavailable',
      `Cannot use ${addressOf(this.#namespace.client)}: ${acknowledged} of the ${this.#replicas} required replicas ` +
        `confirmed a write within ${WAIT_MS} ms. Check that they are running and connected.`,
    );
  }
}
