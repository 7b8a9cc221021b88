import { defineWorkflow } from 'detent/workflow';
import { expect, test } from 'vitest';
import { assign, createMachine, fromPromise } from 'xstate';
import { newSqliteStore } from '../support/stores.ts';
import { final, open } from './support.ts';

function opening(actions) {
  const machine = createMachine(
    {
      initial: 'opening',
      states: { opening: { invoke: { src: 'account', onDone: { target: 'open', actions } } }, open: final },
      output: ({ context }) => context,
    },
    {
      actors: { account: fromPromise(({ signal }) => new Promise((_, reject) => (signal.onabort = reject))) },
    },
  );
  return defineWorkflow({ name: 'opening', machine, actors: { account: { timeoutMs: 1000 } } });
}

/** Gives a way to say that the call, whose outcome is unknown, was applied. */
async function inDoubt(workflow) {
  const runtime = await open(newSqliteStore(), { workflows: [workflow] });
  const { id } = await runtime.start('opening');
  const requests = async () => ((runtime.clock.now += 1000), (await runtime.get(id)).requests);
  await expect.poll(requests).toMatchObject([{ type: 'unknown_outcome' }]);
  const [request] = await requests();
  return (output?) =>
    runtime
      .respond(id, request.id, { type: 'resolve', outcome: 'applied', output })
      .then(() => runtime.wait(id));
}

test('a call that is resolved without the output that its onDone reads still waits for it', async () => {
  const resolve = await inDoubt(opening(assign({ account: ({ event }) => event.output.id })));
  await expect(resolve()).rejects.toMatchObject({
    code: 'invalid_input',
    message: expect.stringContaining('the output that account would have returned'),
  });
  expect(await resolve({ id: 'a1' })).toMatchObject({ status: 'completed', object: { account: 'a1' } });
});

test('a call whose output nothing reads is resolved without one', async () => {
  const resolve = await inDoubt(opening([]));
  expect(await resolve()).toMatchObject({ status: 'completed' });
});

test('a workflow among the agents, and a bare machine among the workflows, are named as such', async () => {
  const workflow = opening([]);
  await expect(open(newSqliteStore(), { agents: [workflow] })).rejects.toThrow('List it in workflows');
  expect(() => defineWorkflow(workflow.machine)).toThrow('defineWorkflow({ name, machine })');
});
