import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, type Runtime, type RuntimeOptions, type Store } from 'detent';
import { expect, onTestFinished } from 'vitest';
import type { Notifier } from '../../actors/stores/notifier.ts';
import type { Connection, ConnectOptions } from '../../actors/stores/store.ts';
import { launch } from '../cli/command.ts';
import { newLedger } from '../support/ledger.ts';
import { startRedis } from '../support/redis.ts';
import { scratch } from '../support/scratch.ts';
import { newRedisStore } from '../support/stores.ts';
import { porter } from './fixtures/porter.ts';

/** So long that no heartbeat and no expiry can help a test along. */
export const ENDLESS_LEASE_MS = 3_600_000;

export const noSweep = () => ({ due: async () => ({ ids: [] }) });
export const onlyOwnRuns = () => ({ ...noSweep(), onReminder() {} });

function overlay<Real extends object>(real: Real, replaced: Partial<NoInfer<Real>>): Real {
  return new Proxy(real, {
    get(_, key) {
      const member: unknown = Reflect.get(replaced, key) ?? Reflect.get(real, key);
      return typeof member === 'function' ? member.bind(real) : member;
    },
  });
}

/** A Redis of the test's own, and the ways to put runtimes and worker processes on it. */
export async function newSite() {
  const redis = await startRedis(['--appendfsync', 'always']);
  onTestFinished(() => redis.stop());
  const stored = newRedisStore(redis.url);
  const ledger = newLedger();
  const env = { LEDGER: ledger.path, REDIS_URL: redis.url, NAMESPACE: stored.namespace! };
  const release = () => rmSync(`${ledger.path}.hold`, { force: true });

  async function runtime(options: Partial<RuntimeOptions> = {}) {
    const made = await createRuntime({ agents: [porter(ledger.path)], store: stored.open(), ...options });
    onTestFinished(() => {
      release();
      return made.close();
    });
    return made;
  }

  return {
    redis,
    ledger,
    env,
    runtime,
    release,
    /** Tools that begin from now on do not return until `release`. */
    hold: () => writeFileSync(`${ledger.path}.hold`, ''),
    client: (options: Partial<RuntimeOptions> = {}) => runtime({ concurrency: 0, ...options }),

    /** The real store, with some of its methods or its notifier's replaced. */
    storeWith(replace: (real: Connection) => Partial<Connection & Notifier>): Store {
      const store = stored.open();
      async function connect(options: ConnectOptions) {
        const real = await store.connect(options);
        const replaced = replace(real);
        return overlay(real, { ...replaced, notifier: overlay(real.notifier, replaced) });
      }
      return { kind: store.kind, connect };
    },

    async workerProcess(...flags: string[]) {
      const config = join(import.meta.dirname, 'fixtures/detent.config.ts');
      const worker = launch({ cwd: scratch(), env }, ['worker', '--config', config, ...flags]);
      await worker.printed('Detent is working.');
      return worker;
    },

    toolsBegun: (count: number) =>
      expect.poll(() => ledger.lines().filter((line) => line === 'began')).toHaveLength(count),
  };
}

export function startMany(client: Runtime, count: number, input: string) {
  return Promise.all(Array.from({ length: count }, () => client.start('porter', input)));
}

export async function statusesOnceStopped(client: Runtime, runs: { id: string }[]) {
  return (await Promise.all(runs.map(({ id }) => client.wait(id)))).map(({ status }) => status);
}
