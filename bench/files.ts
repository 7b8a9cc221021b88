// What waking a session with fifty 5 MB files costs, to one with none. The two take turns, so noise falls on both.
import { randomBytes } from 'node:crypto';
import { scriptedModel } from '../harness/models/scripted.ts';
import { createRuntime, defineAgent, defineTool } from '../index.ts';
import { image, png, text } from '../test/files/samples.ts';
import { freshStore, type StoreKind } from './contenders/detent.ts';
import type { Setup } from './workload.ts';

export interface Files {
  /** The median time from an approval to the start of its tool, with files to without. */
  wakeRatio: number;
  /** The most that one request to the model carried. */
  promptMb: number;
}

const ROUNDS = 41;
const job = JSON.parse(process.argv[2]!) as Setup & { store: StoreKind };

let startedAt = 0;
const refund = defineTool({
  name: 'refund',
  description: 'Refund',
  input: { type: 'object' },
  execute: () => ((startedAt = performance.now()), 'Refunded.'),
});

let promptMb = 0;
const model = scriptedModel(({ prompt }) => {
  const parts = prompt.flatMap((message) => (message.role === 'user' ? message.content : []));
  const contents = parts.flatMap((part) =>
    part.type === 'file' && part.data.type === 'data' ? [part.data.data] : [],
  );
  promptMb = Math.max(
    promptMb,
    contents.reduce((sum, data) => sum + Buffer.byteLength(data, 'base64'), 0) / 1e6,
  );
  const last = prompt.at(-1);
  const isAsked =
    last?.role === 'user' && last.content.some((part) => part.type === 'text' && part.text === 'Refund');
  return isAsked ? { calls: [{ tool: 'refund' }] } : 'Noted.';
});
// The window is so large that no file is compacted away.
const limits = { contextTokens: 1_000_000 };
const agent = defineAgent({
  name: 'bench',
  model,
  tools: [refund],
  reflect: false,
  budget: { actions: 1e9 },
  limits,
});
const runtime = await createRuntime({ agents: [agent], store: freshStore(job.store, job).store });

for (let count = 0; count < 50; count++) {
  const photo = image(`${count}.png`, png(0, randomBytes(5e6)));
  await runtime.run('bench', [text('Look'), photo], { sessionId: 'files' });
  await runtime.run('bench', 'Look', { sessionId: 'none' });
}

/** A session that waits is not in memory, so the approval has to load it. */
async function wakeMs(sessionId: string): Promise<number> {
  const { id, requests } = await runtime.run('bench', 'Refund', { sessionId });
  // The model call before this is no part of the wake, and nor is its garbage.
  gc!();
  const askedAt = performance.now();
  await runtime.respond(id, requests[0]!.id, { type: 'approve' });
  await runtime.wait(id);
  return startedAt - askedAt;
}

const [withFiles, without]: number[][] = [[], []];
for (let round = 0; round < ROUNDS; round++) {
  withFiles!.push(await wakeMs('files'));
  without!.push(await wakeMs('none'));
}
await runtime.close();
const median = (times: number[] = []): number => times.toSorted((a, b) => a - b)[ROUNDS >> 1]!;
process.stdout.write(
  JSON.stringify({ wakeRatio: median(withFiles) / median(without), promptMb } satisfies Files),
);
