// Of many timers that are due at the same instant, how many do not fire exactly once. The instant comes while no
// worker is there, as in an outage, so it does not matter how long the runs take to start.
import { setTimeout as sleep } from 'node:timers/promises';
import { createMachine } from 'xstate';
import { realEnvironment } from '../actors/environment.ts';
import { createRuntimeIn } from '../actors/runtime.ts';
import { defineWorkflow } from '../actors/workflow/index.ts';
import { freshStore, type StoreKind } from './contenders/detent.ts';
import type { Setup } from './workload.ts';

const DAY_MS = 86_400_000;
/** With no timer firing for this long, the rest count as missed. */
const PATIENCE_MS = 30_000;
const job = JSON.parse(process.argv[2]!) as Setup & { store: StoreKind; count: number };

const dueAt = Date.now();
const machine = createMachine({
  initial: 'waiting',
  states: { waiting: { after: { [DAY_MS]: 'rung' } }, rung: { type: 'final' } },
});
const options = {
  workflows: [defineWorkflow({ name: 'alarm', machine })],
  store: freshStore(job.store, job).store,
};

// Its clock stands a day before the instant.
const yesterday = await createRuntimeIn({ ...realEnvironment, now: () => dueAt - DAY_MS }, options);
const ids: string[] = [];
while (ids.length < job.count) {
  const length = Math.min(100, job.count - ids.length);
  for (const { id, status } of await Promise.all(Array.from({ length }, () => yesterday.run('alarm')))) {
    if (status !== 'waiting') throw new Error(`A run is ${status} before its timer is due.`);
    ids.push(id);
  }
}
await yesterday.close();

let firedAt = performance.now();
const runtime = await createRuntimeIn(realEnvironment, options);
runtime.diagnostics.observe((seen) => {
  if (seen.type === 'event' && seen.event.type === 'run.ended') firedAt = performance.now();
});
const isAnyWaiting = async (): Promise<boolean> =>
  (await runtime.list({ status: 'waiting', limit: 1 })).items.length > 0;
while (performance.now() - firedAt < PATIENCE_MS && (await isAnyWaiting())) await sleep(100);

let missed = 0;
for (const id of ids) {
  const events = await Array.fromAsync(runtime.events(id, { follow: false }));
  const rings = events.filter((event) => event.type === 'state.changed' && event.state === 'rung');
  if (rings.length !== 1) missed++;
}
await runtime.close();
process.stdout.write(JSON.stringify(missed));
