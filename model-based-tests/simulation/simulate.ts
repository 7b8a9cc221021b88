import { isDeepStrictEqual } from 'node:util';
import type { Run, Runtime } from 'detent';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { clerk } from './clerk.ts';
import { People } from './people.ts';
import { SimulatedProcess } from './process.ts';
import { checkPromises, hasEnded, isAtRest } from './promises.ts';
import { AGENTS, LEASE_MS, WORKFLOW, World } from './world.ts';

const RUNS = 8;
const ERRANDS = 2;
/** With their descendants. */
const MOST_RUNS = 100;
const STORM_TICKS = 50;
const TICK_MS = 300;
/** Longer than any freeze, partition or tool that the storm leaves behind. */
const AFTERMATH_MS = LEASE_MS * 12;
const PATIENCE_MS = 300_000;

/** Three workers and a client go through a storm of faults, then a calm. The world holds what was broken. */
export async function simulate(seed: number) {
  const world = await World.create(seed);
  await world.clock.drive(live(world));
  return world;
}

async function live(world: World) {
  const people = new People(world);
  const auditor = await auditorOf(world);
  const runs = async () => (await auditor.list({ limit: MOST_RUNS })).items;
  const concurrency = world.dice.pick([1, 2, 8]);
  await Promise.all(
    [concurrency, concurrency, concurrency, 0].map((each) => new SimulatedProcess(world, each).boot()),
  );

  await storm(world, people, runs);
  world.isCalm = true;
  world.tell('The calm begins.');
  await world.clock.sleep(AFTERMATH_MS);

  async function until(
    goal: string,
    isReached: (run: Run, all: Run[]) => boolean,
    help?: (run: Run) => void,
  ) {
    for (let waitedMs = 0; ; waitedMs += 1000) {
      const left = (await runs()).filter((run, _, all) => !isReached(run, all));
      if (left.length === 0) return true;
      if (waitedMs >= PATIENCE_MS) return world.require(false, `P9: not ${goal}: ${JSON.stringify(left)}`);
      for (const run of left) help?.(run);
      await world.clock.sleep(1000);
    }
  }
  const attend = (run: Run) => {
    if (run.status === 'paused') people.resume(run);
    if (run.agent === WORKFLOW) people.scan(run);
    for (const request of run.requests) people.answer(run, request);
  };
  // First with nobody's help, since a command would wake a session that the workers had forgotten.
  if (!(await until('at rest', (run, all) => isAtRest(world, run, all)))) return;
  await checkWaitingIsFree(world, runs);
  if (!(await until('ended', hasEnded, attend))) return;
  // A tool that has outlived its run may still start a job.
  const hasItsResults = ({ id }: Run) =>
    world.ledger
      .filter(({ runId }) => runId === id)
      .every(({ job, isOver, by }) => (job ? job === 'acknowledged' : isOver || !by.isAlive));
  if (!(await until('given its results', hasItsResults))) return;
  await world.clock.sleep(AFTERMATH_MS);

  await checkPromises(world, people, auditor, await runs());
  await checkNothingIsHeld(world);
}

async function storm(world: World, people: People, runs: () => Promise<Run[]>) {
  const { clock, dice } = world;
  const arrivalMs = dice.pick([TICK_MS, (STORM_TICKS * TICK_MS) / 2]);
  for (let index = 1; index <= RUNS; index++)
    clock.after(dice.between(0, arrivalMs), () => people.start(`run${index}`));
  for (let index = 1; index <= ERRANDS; index++)
    clock.after(dice.between(0, arrivalMs), () => people.startErrand(`errand${index}`));
  const meddling = dice.pick([0, 0.02, 0.1]);
  for (let tick = 0; tick < STORM_TICKS; tick++) {
    await clock.sleep(TICK_MS);
    for (const run of (await runs()).filter((each) => !hasEnded(each))) {
      if (dice.chance(meddling)) people.meddle(run);
      if (run.agent === WORKFLOW && dice.chance(0.1)) people.scan(run);
      for (const request of run.requests) if (dice.chance(0.2)) people.answer(run, request);
    }
  }
}

/** A client that reads the store with no network in between. */
function auditorOf(world: World): Promise<Runtime> {
  const { clock, dice, store } = world;
  const process = new SimulatedProcess(world, 0);
  const env = { now: clock.now, after: process.after, random: dice.random, id: dice.id };
  return createRuntimeIn(env, {
    ...clerk(process),
    store: { kind: store.kind, connect: async () => store },
    concurrency: 0,
  });
}

/** P12. A late result or a stale reminder wakes a session for a moment, so it is what lasts that counts. */
async function checkWaitingIsFree(world: World, runs: () => Promise<Run[]>) {
  const before = await runs();
  let held: string[] | undefined;
  for (let look = 0; look < 3; look++) {
    const now = await whatIsHeld(world);
    held = held?.filter((each) => now.includes(each)) ?? now;
    await world.clock.sleep(LEASE_MS / 3);
  }
  if (!isDeepStrictEqual(await runs(), before)) return;
  world.require(held?.length === 0, `P12: every run waits or has ended, and ${held?.join(', and ')}`);
  for (const { status, blockedOn } of before)
    if (status === 'waiting' && blockedOn)
      world.seen.add(
        `waited for ${blockedOn.reason === 'event' ? 'an' : 'a'} ${blockedOn.reason}, holding nothing`,
      );
}

async function whatIsHeld({ store, processes, ledger }: World) {
  const sessions = await store.sessions({ limit: MOST_RUNS });
  const held = sessions.flatMap(({ item }) => (item.lease ? `${item.id} is leased` : []));
  for (const process of processes.filter(({ isAlive, runtime }) => isAlive && runtime)) {
    const isWriting = ledger.some(({ by, isOver }) => by === process && !isOver);
    const health = await process.runtime!.diagnostics.health();
    if (health.sessions > 0 && !isWriting) held.push(`${process.name} has a session in memory`);
  }
  return held;
}

async function checkNothingIsHeld(world: World) {
  const { clock, store } = world;
  world.isOver = true;
  for (const each of await whatIsHeld(world)) world.require(false, `P12: every run has ended, and ${each}`);
  for (const agent of [...AGENTS, WORKFLOW]) {
    const { ids } = await store.due(agent, Number.MAX_SAFE_INTEGER, RUNS);
    world.require(ids.length === 0, `Finished sessions are still due: ${ids.join(', ')}`);
  }

  for (const process of world.processes.filter(({ isAlive, runtime }) => isAlive && runtime)) {
    await Promise.race([process.drain(), clock.sleep(LEASE_MS)]);
    world.require(!process.isAlive, `${process.name} does not close`);
  }
}
