// P17. One tenant floods the workers, and some of its runs end whichever process they are on. Nothing else goes
// wrong, so any failure or long wait of another run is that tenant's doing.
import { defineAgent, defineTool, type Runtime } from 'detent';
import { scriptedModel } from 'detent/testing';
import { SimulatedProcess } from './process.ts';
import { hasEnded } from './promises.ts';
import { World } from './world.ts';

const FLOOD = 40;
const QUIET_TENANTS = ['ann', 'bob'];
const FATAL_TASKS = ['fatal-model-call', 'fatal-tool'];
const PATIENCE_MS = 600_000;

export async function simulateTenants(seed: number) {
  const world = await World.create(seed);
  world.isCalm = true;
  await world.clock.drive(live(world));
  return world;
}

/** A run reads once and answers. Its input is its task and its id. `begun` gets the id when a model first sees it. */
function reader(process: SimulatedProcess, begun: Set<string>) {
  const { world } = process;
  const work = () => process.sleep(world.dice.between(200, 1500));
  async function die(what: string, signal?: AbortSignal) {
    await process.sleep(world.dice.between(1, 150));
    signal?.throwIfAborted();
    world.tell(`${process.name} is ended by ${what}`);
    process.exit();
    await work();
  }
  const read = defineTool({
    name: 'read',
    description: 'Read',
    input: { type: 'object' },
    readOnly: true,
    execute: (_, { runId }) => (runId.includes('fatal-tool') ? die(runId) : work()),
  });
  const signals = new WeakMap<object, AbortSignal | undefined>();
  const script = scriptedModel(async ({ prompt, turn }) => {
    const runId = /\[\[(.*?)]]/.exec(JSON.stringify(prompt))![1]!;
    begun.add(runId);
    await (runId.includes('fatal-model-call') ? die(runId, signals.get(prompt)) : work());
    return turn === 0 ? { calls: [{ tool: 'read' }] } : 'Done.';
  });
  // As a provider's does, the call stops when it is aborted.
  const model: typeof script = {
    ...script,
    doStream: (options) => (signals.set(options.prompt, options.abortSignal), script.doStream(options)),
  };
  return { agents: [defineAgent({ name: 'reader', model, tools: [read], reflect: false })] };
}

async function live(world: World) {
  const { clock, dice } = world;
  const begun = new Set<string>();
  const [workers, concurrency] = [dice.between(1, 2), dice.pick([2, 24])];
  const [client, ...others] = [0, ...Array<number>(workers).fill(concurrency)].map(
    (slots) => new SimulatedProcess(world, slots, (process) => reader(process, begun)),
  );
  await Promise.all([client!, ...others].map((process) => process.boot()));
  const runtime = client!.runtime!;
  const start = (tenant: string, id: string) => runtime.start('reader', `[[${id}]]`, { id, tenant });

  const fatalChance = dice.pick([0.05, 0.15]);
  const tasks = Array.from({ length: FLOOD }, () =>
    dice.chance(fatalChance) ? dice.pick(FATAL_TASKS) : 'flood',
  );
  await Promise.all(tasks.map((task, at) => start('noisy', `${task}-${at}`)));
  const begunBefore = new Map<string, number>();
  for (const tenant of QUIET_TENANTS) {
    await clock.sleep(dice.between(0, 2000));
    await start(tenant, tenant);
    begunBefore.set(tenant, begun.size);
  }

  const runs = async () => (await runtime.list({ limit: 100 })).items;
  while (!(await runs()).every(hasEnded)) {
    if (clock.elapsedMs > PATIENCE_MS) return world.require(false, 'P17: the runs do not end');
    await clock.sleep(10_000);
  }
  world.isOver = true;

  // Every slot may have been given out before the run came, and the flood has a turn beside each other tenant's.
  const slots = workers * concurrency;
  for (const [id, before] of begunBefore) {
    const overtaken = [...begun].indexOf(id) - before;
    world.require(
      overtaken <= slots + 2 * QUIET_TENANTS.length,
      `P17: ${overtaken} runs began while ${id} waited`,
    );
    if (FLOOD - before > slots * 3) world.seen.add('passed a flood');
  }
  for (const { id } of await runs()) await checkEnding(world, runtime, id);
}

async function checkEnding(world: World, runtime: Runtime, id: string) {
  const { status, error } = await runtime.get(id);
  const ending = [
    error?.code ?? status,
    ...(await runtime.evidence(id)).map(({ outcome }) => outcome),
  ].join();
  const task = FATAL_TASKS.find((each) => id.startsWith(each));
  const expected =
    { 'fatal-model-call': 'crash_loop', 'fatal-tool': 'completed,failed' }[task!] ?? 'completed,succeeded';
  world.require(ending === expected, `P17: ${id} ended as ${ending}, and not as ${expected}`);
  if (task) world.seen.add(task);
}
