import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { z } from '../../node_modules/zod/index.js';
import { redisStore } from '../../actors/stores/redis.ts';
import { sqliteStore } from '../../actors/stores/sqlite.ts';
import type { Store } from '../../actors/stores/store.ts';
import { scriptedModel } from '../../harness/models/scripted.ts';
import { createRuntime, defineAgent, defineTool } from '../../index.ts';
import { ANSWER, type Contender, fileBytes, runOf, Script, type Setup } from '../workload.ts';

export type StoreKind = 'sqlite' | 'redis';

export interface Variant {
  store: StoreKind;
  /** A `mid` write, whose intent is synced to disk and counted on the budget. */
  writes?: boolean;
  compacts?: boolean;
  /** Keeps the size of the largest snapshot, which costs a little time. */
  watched?: boolean;
}

export function freshStore(kind: StoreKind, { folder, redisUrl }: Setup) {
  const name = randomUUID();
  const path = join(folder, `${name}.db`);
  return {
    name,
    path,
    store: kind === 'sqlite' ? sqliteStore(path) : redisStore(redisUrl, { namespace: name }),
  };
}

function watching(store: Store, onSnapshot: (bytes: number) => void): Store {
  return {
    ...store,
    async connect(options) {
      const connection = await store.connect(options);
      const commit = connection.commit.bind(connection);
      connection.commit = (next) => {
        onSnapshot(Buffer.byteLength(next.snapshot));
        return commit(next);
      };
      return connection;
    },
  };
}

async function redisBytes(url: string, namespace: string): Promise<number> {
  const redis = new Redis(url);
  const keys = await redis.keys(`*${namespace}*`);
  const sizes = await Promise.all(keys.map((key) => redis.memory('USAGE', key, 'SAMPLES', 0)));
  redis.disconnect();
  return sizes.reduce((sum: number, size) => sum + (size ?? 0), 0);
}

export async function detent(setup: Setup, variant: Variant): Promise<Contender> {
  const script = new Script();
  const page = defineTool({
    name: 'page',
    description: 'Get a page',
    input: z.object({ run: z.number(), page: z.number() }),
    ...(variant.writes ? { tier: 'mid' } : { readOnly: true }),
    execute: script.serve,
  });
  const model = scriptedModel(({ prompt, tools }) => {
    if (tools.length === 0) return 'The agent has been reading pages in order.';
    const input = script.next(runOf(prompt)!);
    return input ? { calls: [{ tool: 'page', input }] } : ANSWER;
  });
  const agent = defineAgent({
    name: 'bench',
    model,
    tools: [page],
    reflect: !variant.writes,
    budget: { actions: 1e9 },
    limits: { steps: 1e6, contextTokens: variant.compacts ? undefined : 1e9 },
  });

  let snapshotBytes = 0;
  const { name, path, store } = freshStore(variant.store, setup);
  const watched = watching(store, (bytes) => (snapshotBytes = Math.max(snapshotBytes, bytes)));
  const runtime = await createRuntime({ agents: [agent], store: variant.watched ? watched : store });
  return {
    run: (steps) => script.play(steps, async (id) => (await runtime.run('bench', String(id))).output),
    async stored() {
      await runtime.close();
      return {
        bytes: variant.store === 'sqlite' ? fileBytes(path) : await redisBytes(setup.redisUrl, name),
        snapshotBytes,
      };
    },
    close: () => runtime.close(),
  };
}
