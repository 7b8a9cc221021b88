// Plays one script on a machine under plain `createActor` and under Detent, and compares them after every move.
import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import { defineWorkflow } from 'detent/workflow';
import { createActor, fromPromise } from 'xstate';
import { engineOf } from '../../actors/workflow/define.ts';
import { promiseCreatorOf } from '../../actors/workflow/engine/xstate.ts';

/** `finish` ends the pending call whose label begins so, or the one at that place in the sorted list. */
export type Move =
  | { send: { type: string } }
  | { waitMs: number }
  | { finish: string | number; fails?: boolean };

export interface Scenario {
  machine: (world: World) => unknown;
  input?: unknown;
  script: Move[];
}

/** What a machine's promise actors call. Each call stays pending until the script finishes it. */
export class World {
  pending = [];

  actor(name: string, work: (input) => unknown = () => name) {
    return fromPromise(({ input, signal }) => {
      const { promise, resolve, reject } = Promise.withResolvers();
      const end = (fails: boolean) => {
        this.pending = this.pending.filter((each) => each !== call);
        if (fails) reject(Object.assign(new Error(`${name} failed`), { status: 503 }));
        else resolve(work(input));
      };
      const call = { label: `${name} ${JSON.stringify(input)}`, end };
      this.pending = [...this.pending, call].sort((a, b) => a.label.localeCompare(b.label));
      signal.addEventListener('abort', () => end(true));
      return promise;
    });
  }

  finish({ finish, fails = false }): void {
    if (typeof finish === 'number') return this.pending[finish % this.pending.length]?.end(fails);
    const call = this.pending.find(({ label }) => label.startsWith(finish));
    assert(call, `No call of ${finish} is pending.`);
    call.end(fails);
  }
}

export interface Driver {
  send(event): unknown;
  /** Sets the clock, and fires what is due. */
  advanceTo(now: number): unknown;
  /** Once the machine has come to rest. A driver that cannot see the context leaves it out. */
  view(): Promise<{ status: string; value?: unknown; context?: unknown; output?: unknown }>;
}

export type Start = (machine, input: unknown, world: World) => Driver | Promise<Driver>;

function underCreateActor(machine, input) {
  let now = 0;
  let timers = [];
  const clock = {
    setTimeout(fire, ms) {
      const timer = { fire, at: now + ms };
      timers = [...timers, timer].sort((a, b) => a.at - b.at);
      return timer;
    },
    clearTimeout: (timer) => (timers = timers.filter((each) => each !== timer)),
  };
  const actor = createActor(machine, { input, clock, logger() {} });
  actor.subscribe({ error() {} });
  actor.start();
  const send = (event) =>
    actor.getSnapshot().status === 'active' && actor.getSnapshot().can(event) && actor.send(event);
  return {
    send,
    nextTimerAt: () => timers[0]?.at ?? Infinity,
    advanceTo(time) {
      now = time;
      while (timers[0]?.at <= now) timers.shift().fire();
    },
    async view() {
      await setImmediate();
      this.advanceTo(now);
      const { status, value, context, output } = actor.getSnapshot();
      return status === 'error' ? { status: 'failed' } : { status, value, context, output };
    },
  };
}

/** The engine alone. Its state goes through JSON text before every step. */
export const underEngine: Start = (machine, input) => {
  const engine = engineOf(defineWorkflow({ name: 'subject', machine }));
  const controllers = new Map();
  let now = 0;
  let last;
  const stored = () => last && JSON.parse(JSON.stringify(last.state));
  function step(next) {
    if (last && last.status !== 'active') return;
    last = engine.step(stored(), next, { now });
    for (const { key } of last.stopped) controllers.get(key).abort();
    for (const { key, actor, input } of last.started) {
      controllers.set(key, new AbortController());
      const run = promiseCreatorOf(engine.catalog.sources.get(actor).logic);
      Promise.resolve(run({ input, signal: controllers.get(key).signal })).then(
        (output) => step({ type: 'output', key, output }),
        ({ name, message, status }) => step({ type: 'error', key, error: { name, message, status } }),
      );
    }
  }
  step({ type: 'start', input });
  return {
    send: (event) =>
      last.status === 'active' && engine.can(stored(), event) && step({ type: 'event', event }),
    advanceTo(time) {
      now = time;
      while (last.state?.timers[0]?.at <= now) step({ type: 'timer', key: last.state.timers[0].key });
    },
    async view() {
      await setImmediate();
      this.advanceTo(now);
      const { status, value, context, output } = last;
      return status === 'failed' ? { status } : { status, value, context, output };
    },
  };
};

/** Actor references differ between two trees, and only `Date` is kept of what JSON lacks. */
function comparable(value) {
  const keep = function (key, each) {
    if (this[key] instanceof Date) return `Date ${each}`;
    return each?.xstate$$type ? 'an actor' : each;
  };
  return JSON.parse(JSON.stringify(value, keep));
}

/** Gives the last view. */
export async function playInLockstep({ machine, input, script }: Scenario, start: Start) {
  const worlds = [new World(), new World()];
  const plain = underCreateActor(machine(worlds[0]), input);
  const subject = await start(machine(worlds[1]), input, worlds[1]);
  let now = 0;

  async function compare(after: unknown) {
    const expected = await plain.view();
    // When a machine throws, XState leaves its children running.
    const callsIn = ({ pending }: World) =>
      expected.status === 'failed' ? [] : pending.map(({ label }) => label);
    const calls = callsIn(worlds[0]);
    const actual = await subject.view();
    assert.deepEqual(
      comparable({ after, context: expected.context, ...actual, calls: callsIn(worlds[1]) }),
      comparable({ after, ...expected, calls }),
    );
    return expected;
  }

  let view = await compare('the start');
  for (const move of script) {
    if (view.status !== 'active') break;
    if ('send' in move) for (const driver of [plain, subject]) await driver.send(move.send);
    if ('finish' in move) for (const world of worlds) world.finish(move);
    // The clocks stop at each timer, since one that is set by an overdue timer counts from now.
    for (const end = now + (move.waitMs ?? 0); now < end;) {
      now = Math.min(end, plain.nextTimerAt());
      for (const driver of [plain, subject]) await driver.advanceTo(now);
      if (now < end) await compare({ now });
    }
    view = await compare(move);
  }
  return view;
}
