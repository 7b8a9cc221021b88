// The least that a durable XState loop can cost: three levels, two commits a step, and no checks.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { Redis } from 'ioredis';
import { type AnyActorRef, createActor, createMachine, setup } from 'xstate';
import { ANSWER, type Contender, Script, type Setup } from '../workload.ts';

const call = createMachine({
  initial: 'running',
  states: { running: { on: { result: 'done' } }, done: { type: 'final' } },
});
const loop = setup({ actors: { call } }).createMachine({
  initial: 'planner',
  states: {
    planner: { on: { reply: 'tool' } },
    tool: { invoke: { id: 'call', src: 'call', onDone: 'planner' } },
  },
});
const session = setup({ actors: { loop } }).createMachine({ invoke: { id: 'loop', src: 'loop' } });

interface Writer {
  commit(id: string, snapshot: string, entry: string): unknown;
  close(): void;
}

function sqliteWriter({ folder }: Setup): Writer {
  const db = new DatabaseSync(join(folder, `${randomUUID()}.db`));
  db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    CREATE TABLE states (id TEXT PRIMARY KEY, snapshot TEXT); CREATE TABLE journal (id TEXT, entry TEXT)`);
  const save = db.prepare(
    'INSERT INTO states VALUES (?, ?) ON CONFLICT DO UPDATE SET snapshot = excluded.snapshot',
  );
  const append = db.prepare('INSERT INTO journal VALUES (?, ?)');
  return {
    commit(id, snapshot, entry) {
      db.exec('BEGIN IMMEDIATE');
      save.run(id, snapshot);
      append.run(id, entry);
      db.exec('COMMIT');
    },
    close: () => db.close(),
  };
}

function redisWriter({ redisUrl }: Setup): Writer {
  const redis = new Redis(redisUrl, { enableAutoPipelining: true, keyPrefix: `${randomUUID()}:` });
  const lua = `redis.call('SET', KEYS[1], ARGV[1]) redis.call('RPUSH', KEYS[1] .. ':journal', ARGV[2])`;
  redis.defineCommand('commit', { numberOfKeys: 1, lua });
  return {
    commit: (...args) => (redis as unknown as Writer).commit(...args),
    close: () => redis.disconnect(),
  };
}

export function floor(setup: Setup, store: 'sqlite' | 'redis'): Contender {
  const script = new Script();
  const writer = store === 'sqlite' ? sqliteWriter(setup) : redisWriter(setup);
  return {
    run: (steps) =>
      script.play(steps, async (id) => {
        const root = createActor(session).start();
        const child = (parent: AnyActorRef, name: string): AnyActorRef => parent.getSnapshot().children[name];
        const commit = (entry: unknown) =>
          writer.commit(String(id), JSON.stringify(root.getPersistedSnapshot()), JSON.stringify(entry));
        for (let input = script.next(id); input; input = script.next(id)) {
          child(root, 'loop').send({ type: 'reply' });
          await commit(input);
          const output = script.serve(input);
          child(child(root, 'loop'), 'call').send({ type: 'result' });
          await commit(output);
        }
        return ANSWER;
      }),
    close: () => Promise.resolve(writer.close()),
  };
}
