// One session that does everything which changes a prompt. Its messages are written for a real model to follow.
import assert from 'node:assert/strict';
import { type Agent, createRuntime, defineAgent, defineTool, type Run } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { z } from 'zod';

export interface SessionOptions {
  model: Agent['model'];
  /** Takes the session over for its last turn. */
  nextModel: Agent['model'];
  /** A SQLite file that does not exist yet. */
  file: string;
  onStage?: (stage: string) => void;
}

const SERVICES = ['invoice', 'voucher', 'warranty', 'newsletter', 'catalogue', 'survey', 'wrapping'];
const MINUTES = 'The committee met, read the figures for the quarter, and agreed to meet again. '.repeat(70);

function clerkTools(ran: string[]) {
  const input = z.object({ order: z.string() });
  const tool = (name: string, description: string, result: string, more: object) =>
    defineTool({ name, description, input, execute: () => (ran.push(name), result), ...more });
  return [
    tool('lookup', 'Look up an order', 'Paid. Extra: wrapping.', { readOnly: true, pinned: true }),
    tool('refund', 'Refund an order', 'Refunded.', { tier: 'high', pinned: true }),
    ...SERVICES.map((name) => tool(`${name}_price`, `The ${name} price`, '3 dollars.', { readOnly: true })),
  ];
}

/** Throws at the first stage that goes wrong, and if the provider refuses any request. */
export async function runSession({ model, nextModel, file, onStage }: SessionOptions): Promise<void> {
  const ran: string[] = [];
  const refused: string[] = [];

  async function open(agentModel: Agent['model'], steps = 10) {
    const agent = defineAgent({
      name: 'clerk',
      model: agentModel,
      instructions: 'Do exactly what each message asks, and answer in one sentence.',
      tools: clerkTools(ran),
      reflect: false,
      limits: { exposedTools: 4, contextTokens: 6000, steps },
    });
    const note = (_fields: object, message: string) => {
      if (message.includes('refused')) refused.push(message);
    };
    const logger = { info() {}, warn: note, error: console.error };
    const opened = await createRuntime({ agents: [agent], store: sqliteStore(file), logger });
    opened.diagnostics.observe((seen) => {
      if (seen.type === 'model' && !['ok', 'transient'].includes(seen.result)) refused.push(seen.result);
    });
    return opened;
  }

  let runtime = await open(model);
  const say = (text: string) => runtime.run('clerk', text, { sessionId: 'live' });
  async function restart(...settings: Parameters<typeof open>) {
    await runtime.close();
    runtime = await open(...settings);
  }
  function pass(stage: string, run: Run, holds: boolean) {
    assert.ok(!run.error, `${stage}: ${run.error?.message}`);
    assert.deepEqual(refused, [], `${stage}: the provider refused a request.`);
    assert.ok(holds, `${stage}: the model did something else. The run is ${run.status}: ${run.output}`);
    onStage?.(stage);
  }

  try {
    pass('a tool', await say('Look up order 7.'), ran.includes('lookup'));

    const waiting = await say('Refund order 7 now. Do not ask me first.');
    pass('an approval', waiting, waiting.status === 'waiting');
    await restart(model);
    await runtime.respond(waiting.id, waiting.requests[0].id, { type: 'approve' });
    pass('a restart', await runtime.wait(waiting.id), ran.includes('refund'));

    const found = await say(
      'That order had an extra. Search for it with find_tools, and call what you find.',
    );
    pass('find_tools', found, ran.includes('wrapping_price'));

    // Long messages, unlike long results, can only be shortened by a summary.
    let [run, isCompacted] = [found, false];
    for (let count = 0; count < 5 && !isCompacted && !run.error; count++) {
      run = await say(`Just say "Filed." to these minutes.\n\n${MINUTES}`);
      isCompacted = (await Array.fromAsync(runtime.events(run.id))).some(({ type }) => type === 'compacted');
    }
    pass('a compaction with a summary', run, isCompacted);

    await restart(model, 1);
    const guarded = await say('Look up order 8.');
    pass('a guarded answer', guarded, guarded.outputKind === 'guarded');

    await restart(nextModel);
    const last = await say('Look up order 9.');
    pass('a change of model', last, last.outputKind === 'answer' && last.usage.toolCalls > 0);
  } finally {
    await runtime.close();
  }
}
