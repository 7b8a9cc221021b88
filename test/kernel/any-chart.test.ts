// The kernel alone, on a chart that is no agent.
import type { Store } from 'detent';
import { expect, onTestFinished, test } from 'vitest';
import { assign, emit, setup } from 'xstate';
import { type Environment, realEnvironment } from '../../actors/environment.ts';
import { deliver } from '../../actors/kernel/deliver.ts';
import { loadState } from '../../actors/kernel/state.ts';
import { Worker } from '../../actors/kernel/worker.ts';
import { freezable } from '../scenarios/fixtures/wrappers.ts';
import { eachStore } from '../support/stores.ts';

/** Heats while a timer runs, and is done when both are. `heating` is the name of its first state. */
function kilnChart(heating = 'heating') {
  return setup({ actions: { noteHot: emit({ type: 'hot' }) } }).createMachine({
    id: 'kiln',
    context: { coolsAt: 0, tries: 1 },
    initial: 'cold',
    states: {
      cold: {
        on: { fire: { target: 'firing', actions: assign(({ event }) => ({ coolsAt: event.until })) } },
      },
      firing: {
        type: 'parallel',
        onDone: 'fired',
        states: {
          burner: {
            initial: heating,
            states: {
              [heating]: {
                meta: { effect: ({ tries }) => ({ name: 'heat', key: String(tries) }) },
                on: {
                  heated: 'checking',
                  lost: { actions: assign(({ context }) => ({ tries: context.tries + 1 })) },
                },
              },
              checking: {
                meta: { decision: 'check' },
                on: { checked: { target: 'hot', actions: 'noteHot' } },
              },
              hot: { type: 'final' },
            },
          },
          timer: {
            initial: 'running',
            states: {
              running: { meta: { deadline: ({ coolsAt }) => coolsAt }, on: { deadline: 'rung' } },
              rung: { type: 'final' },
            },
          },
        },
      },
      fired: { type: 'final' },
    },
  });
}

async function startKiln(
  handle: Store,
  {
    env = realEnvironment as Environment,
    heat = async (_tries: number) => {},
    chart = kilnChart(),
    migrations = [],
  },
) {
  const program = {
    name: 'kiln',
    root: chart,
    charts: [{ machine: chart, migrations }],
    fold: {
      name: 'log',
      version: '1',
      create: (saved = []) => saved,
      save: (log) => log,
      apply(log, { entry }) {
        if (entry.type === 'hot') log.push('hot');
      },
    },
    newProfile: () => ({}),
    receive: (tx, message) => tx.send(tx.tree.root, message),
    decisions: { check: (tx, actor) => tx.send(actor, { type: 'checked' }) },
    facts: { hot: (tx, fact) => tx.write(fact) },
    effects: {
      heat: {
        async run(context, actor) {
          await heat(actor.getSnapshot().context.tries);
          return (tx) => {
            if (context.actorIn(tx)) tx.send(tx.tree.root, { type: 'heated' });
          };
        },
      },
    },
  };
  const logger = { info() {}, warn() {}, error() {} };
  const closing = new AbortController();
  const store = await handle.connect({ logger, now: env.now });
  const services = {
    workerId: env.id(),
    leaseMs: 200,
    store,
    env,
    logger,
    programFor: () => program,
    onCommit() {},
    closing: closing.signal,
    closed: closing.signal,
  };
  const worker = new Worker(services, { agents: ['kiln'], concurrency: 1, inboxMessages: 10 });
  await worker.start();
  return {
    fire: (until: number) => deliver(worker, 'k', { type: 'fire', until }, { id: 'k', agent: 'kiln' }),
    async read() {
      const { tree, control } = await loadState(services, 'k');
      return { state: tree.root.getSnapshot().value, log: control.view };
    },
    async close() {
      closing.abort();
      await worker.close();
      await store.close();
    },
  };
}

/** Leaves a session in mid-effect, under a worker that has stopped dead. */
async function crashWhileHeating(store: Store) {
  const { freeze, thaw, ...gated } = freezable(store, realEnvironment);
  const began = Promise.withResolvers<void>();
  const released = Promise.withResolvers<void>();
  const heat = () => (began.resolve(), released.promise);
  const first = await startKiln(gated.store, { env: gated.env, heat });
  onTestFinished(() => (released.resolve(), thaw(), first.close()));
  await first.fire(Date.now() + 500);
  await began.promise;
  freeze();
}

eachStore('a chart with parallel states, an effect and a deadline', (newStore) => {
  test('goes on after a crash, and runs its effect again only because it says so', async () => {
    const store = newStore();
    await crashWhileHeating(store.open());
    const tries: number[] = [];
    const second = await startKiln(store.open(), { heat: async (count) => void tries.push(count) });
    onTestFinished(() => second.close());
    await expect.poll(() => second.read()).toEqual({ state: 'fired', log: ['hot'] });
    expect(tries).toEqual([2]);
  });

  test('is incompatible once a state is renamed, and needs only a migration to go on', async () => {
    const store = newStore();
    await crashWhileHeating(store.open());
    const chart = kilnChart('warming');
    const unmigrated = await startKiln(store.open(), { chart });
    await expect(unmigrated.read()).rejects.toThrow(/incompatible.*no state .*heating/);
    await unmigrated.close();

    const rename = (actor) => ({
      ...actor,
      state: JSON.parse(JSON.stringify(actor.state).replace('heating', 'warming')),
    });
    const migrated = await startKiln(store.open(), { chart, migrations: [rename] });
    onTestFinished(() => migrated.close());
    await expect.poll(() => migrated.read()).toEqual({ state: 'fired', log: ['hot'] });
  });
});
