import { setTimeout } from 'node:timers/promises';
import type { RuntimeOptions } from 'detent';
import { defineWorkflow } from 'detent/workflow';
import { onTestFinished } from 'vitest';
import { realEnvironment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { Clock } from '../../actors/testing/clock.ts';
import type { TestStore } from '../support/stores.ts';
import type { Start } from './lockstep.ts';

export { Clock };
export const DAY_MS = 86_400_000;
export const final = { type: 'final' } as const;

/** A runtime on a clock that moves only when told to. It restores each session from the store after every commit. */
export async function open(store: TestStore, options: Partial<RuntimeOptions>, clock = new Clock()) {
  const logs: string[] = [];
  const error = (fields: object, message: string) => void logs.push(`${message} ${JSON.stringify(fields)}`);
  const env = { ...realEnvironment, now: () => clock.now, after: clock.after.bind(clock), isForgetful: true };
  const ringing = setInterval(() => clock.ringDue(), 1);
  const logger = { info() {}, warn() {}, error };
  const runtime = await createRuntimeIn(env, {
    store: store.open(),
    logger,
    leaseMs: 2 ** 31 - 1,
    ...options,
  });
  const close = runtime.close.bind(runtime);
  runtime.close = () => close().finally(() => clearInterval(ringing));
  onTestFinished(() => runtime.close());
  return Object.assign(runtime, { logs, clock });
}

export type TestRuntime = Awaited<ReturnType<typeof open>>;

const STATUSES = { running: 'active', waiting: 'active', completed: 'done', failed: 'failed' };

/** The whole runtime, as a driver for `playInLockstep`. It adds the runtime to `opened`, for the test to close. */
export function underRuntime(store: TestStore, opened: TestRuntime[] = []): Start {
  return async (machine, input, world) => {
    const workflows = [defineWorkflow({ name: 'subject', machine })];
    const runtime = await open(store, { workflows, limits: { toolTimeoutMs: 20 * DAY_MS } });
    opened.push(runtime);
    const startedAt = runtime.clock.now;
    const calls = new Set();
    let timerAt = Infinity;
    runtime.diagnostics.observe(({ event }) => {
      if (event?.type === 'call.started') calls.add(event.callId);
      if (event?.type === 'call.ended') calls.delete(event.callId);
      if (event?.type === 'state.changed') timerAt = Date.parse(event.timers[0]?.until) || Infinity;
    });
    const { id } = await runtime.start('subject', input);

    return {
      send: (event) =>
        runtime.send(id, event).catch((error) => {
          if (error.code !== 'conflict') throw error;
        }),
      advanceTo: (now) => void (runtime.clock.now = startedAt + now),
      async view() {
        while (calls.size !== world.pending.length || timerAt <= runtime.clock.now) {
          if (runtime.logs.length > 0) throw new Error(runtime.logs[0]);
          await setTimeout(1);
        }
        const { status, state, object } = await runtime.get(id);
        return status === 'failed' ? { status } : { status: STATUSES[status], value: state, output: object };
      },
    };
  };
}
