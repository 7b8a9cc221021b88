// What turn 2,000 of a session costs, to turn 200. Two sessions take turns, so warm-up and noise fall on both.
import type { Store } from '../actors/stores/store.ts';
import { scriptedModel } from '../harness/models/scripted.ts';
import { createRuntime, defineAgent, defineTool } from '../index.ts';
import { freshStore, type StoreKind } from './contenders/detent.ts';
import type { Setup } from './workload.ts';

const PARTS = ['turn', 'get', 'respond', 'evidence'] as const;
type Cost = { cpu: number; bytes: number };
export type LongSession = Record<(typeof PARTS)[number], Cost>;

/** Each figure is summed over this many turns around the one named, which span several compactions. */
const WINDOW = 200;
const job = JSON.parse(process.argv[2]!) as Setup & { store: StoreKind };

let bytesRead = 0;
function sizeOf(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return value.length;
  return typeof value === 'object' && value
    ? Object.values(value).reduce((sum: number, each) => sum + sizeOf(each), 0)
    : 0;
}

function metered(store: Store): Store {
  return {
    ...store,
    async connect(options) {
      const connection = await store.connect(options);
      for (const method of ['session', 'journal', 'blob', 'inbox', 'run'] as const) {
        const read = connection[method].bind(connection) as (...args: unknown[]) => Promise<never>;
        connection[method] = (...args: unknown[]) =>
          read(...args).then((found) => ((bytesRead += sizeOf(found)), found));
      }
      return connection;
    },
  };
}

const refund = defineTool({
  name: 'refund',
  description: 'Refund',
  input: { type: 'object' },
  execute: () => 'Refunded.',
});
const model = scriptedModel(({ prompt, tools }) => {
  if (tools.length === 0) return 'The customer has had refunds.';
  return prompt.at(-1)?.role === 'tool' ? 'It is done. '.repeat(20) : { calls: [{ tool: 'refund' }] };
});
const agent = defineAgent({
  name: 'bench',
  model,
  tools: [refund],
  reflect: false,
  budget: { actions: 1e9 },
  limits: { contextTokens: 8000 },
});
const runtime = await createRuntime({ agents: [agent], store: metered(freshStore(job.store, job).store) });

const newCosts = () => Object.fromEntries(PARTS.map((part) => [part, { cpu: 0, bytes: 0 }])) as LongSession;

async function charged<Result>(cost: Cost, work: () => Promise<Result>): Promise<Result> {
  const [cpuBefore, bytesBefore] = [process.threadCpuUsage(), bytesRead];
  const result = await work();
  const { user, system } = process.threadCpuUsage(cpuBefore);
  cost.cpu += user + system;
  cost.bytes += bytesRead - bytesBefore;
  return result;
}

/** A request, an approval, a write and an answer. Then the run and its evidence are read. */
async function turn(sessionId: string, costs = newCosts()): Promise<void> {
  const { id, receipt } = await charged(costs.turn, async () => {
    const waiting = await runtime.run('bench', 'Refund my latest order, please.', { sessionId });
    await charged(costs.respond, () =>
      runtime.respond(waiting.id, waiting.requests[0]!.id, { type: 'approve' }),
    );
    return runtime.wait(waiting.id);
  });
  // Repeated, since one is too short to time.
  for (let count = 0; count < 10; count++) await charged(costs.get, () => runtime.get(id));
  await charged(costs.evidence, () =>
    Array.fromAsync(runtime.streamEvidence(id, { id: receipt[0]!.evidenceId })),
  );
}

for (let count = 0; count < 2000 - WINDOW / 2; count++) await turn('long');
for (let count = 0; count < 200 - WINDOW / 2; count++) await turn('short');
const [short, long] = [newCosts(), newCosts()];
for (let count = 0; count < WINDOW; count++) {
  await turn('short', short);
  await turn('long', long);
}
await runtime.close();
const ratios = PARTS.map((part) => [
  part,
  { cpu: long[part].cpu / short[part].cpu, bytes: long[part].bytes / short[part].bytes },
]);
process.stdout.write(JSON.stringify(Object.fromEntries(ratios)));
