import { languageModel } from 'detent';
import { scriptedModel } from 'detent/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startEndpoint } from '../support/endpoint.ts';
import { openDesk } from './fixtures/desk.ts';

describe('a cancel after 500 words have streamed', () => {
  const TEXT = `${'word '.repeat(499)}last`;

  test.for(['the worker', 'another runtime'])('counts an estimate of them, from %s', async (from) => {
    const endpoint = await startEndpoint(() => ({ text: TEXT, hang: true }));
    onTestFinished(() => endpoint.close());
    const agent = { model: languageModel('compatible:test', { baseUrl: endpoint.url }) };
    const desk = openDesk();
    const worker = await desk.deploy(agent);
    const canceller = from === 'the worker' ? worker : await desk.deploy(agent, { concurrency: 0 });

    const { id } = await worker.start('desk', 'Write at length');
    for await (const event of worker.events(id)) {
      if (event.type === 'text.delta' && event.offset + event.text.length === TEXT.length) break;
    }
    await canceller.cancel(id);
    expect((await canceller.wait(id)).status).toBe('cancelled');
    // The worker may report what it had streamed after the cancel is stored, but no later than its close.
    const reader = await desk.deploy(agent, { concurrency: 0 });
    await endpoint.requests[0]!.closed;
    await worker.close();

    const { usage } = await reader.get(id);
    expect(usage.outputTokens).toBeGreaterThan(300);
    expect(usage.outputTokens).toBeLessThan(1500);
    expect(usage).toMatchObject({ estimated: true, modelCalls: 1 });
  });
});

describe('instructions()', () => {
  test('is called once the run is stored, and start does not wait for it', async () => {
    const desk = openDesk();
    const model = scriptedModel(['Done.']);
    const reader = await desk.deploy({ model }, { concurrency: 0 });
    const started = Promise.withResolvers<void>();
    async function instructions() {
      await reader.get('run');
      await started.promise;
      return 'Be brief.';
    }
    const runtime = await desk.deploy({ model, instructions });
    await runtime.start('desk', 'Hello', { id: 'run' });
    started.resolve();
    expect(await runtime.wait('run')).toMatchObject({ status: 'completed', output: 'Done.' });
  });

  test('is tried again if it throws once', async () => {
    const model = scriptedModel(['Done.']);
    let calls = 0;
    function instructions() {
      if (calls++ === 0) throw new Error('The database is away.');
      return 'Be brief.';
    }
    const runtime = await openDesk().deploy({ model, instructions });
    expect(await runtime.run('desk', 'Hello')).toMatchObject({ status: 'completed', output: 'Done.' });
    expect(JSON.stringify(model.requests[0]!.prompt)).toContain('Be brief.');
  });
});
