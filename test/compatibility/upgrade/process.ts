// A process of the release, or of the present code, that calls whichever method of its runtime the test asks for.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { useRelease } from '../use-release.ts';

const { release, location, namespace, ledger, concurrency } = JSON.parse(process.argv[2]);
if (release) useRelease(release);
const { createRuntime, defineAgent, defineTool } = await import('detent');
const { redisStore } = await import('detent/redis');
const { sqliteStore } = await import('detent/sqlite');
const { scriptedModel } = await import('detent/testing');

/** The order `held` is written at once, and its call returns only when the file `<ledger>.go` exists. */
const write = (name: string, tier: 'mid' | 'high') =>
  defineTool({
    name,
    description: name,
    input: { type: 'object', properties: { order: { type: 'string' } }, required: ['order'] },
    tier,
    async execute({ order }) {
      appendFileSync(ledger, `${order as string}\n`);
      while (order === 'held' && !existsSync(`${ledger}.go`)) await sleep(20);
      return 'Done.';
    },
  });

// It asks again for a write that a killed worker never made, and for no other.
const model = scriptedModel(({ prompt }) => {
  const [, tool, order] = [...JSON.stringify(prompt).matchAll(/Task: (\w+) ([\w-]+)/g)].at(-1)!;
  const isDone = readFileSync(ledger, 'utf8').split('\n').includes(order);
  return isDone ? `Finished ${order}.` : { calls: [{ tool, input: { order } }] };
});

const tools = [write('ship', 'mid'), write('refund', 'high')];
const refusal = ({ code, message }) => ({ error: { code, message } });

try {
  const runtime = await createRuntime({
    agents: [defineAgent({ name: 'clerk', model, tools, reflect: false })],
    store: namespace ? redisStore(location, { namespace }) : sqliteStore(location),
    concurrency,
    leaseMs: 2000,
    logger: { info() {}, warn() {}, error() {} },
  });
  process.on('message', ({ method, args }) => {
    void runtime[method](...args)
      .then((value) => ({ value }), refusal)
      .then((answer) => process.send!(answer));
  });
  process.send!({ value: import.meta.resolve('detent') });
} catch (error) {
  process.send!(refusal(error), () => process.disconnect());
}
