import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/scratch.ts';
import { detent } from './command.ts';

// Neither xstate nor detent is installed beside it.
const CONFIG = `
import { defineWorkflow } from 'detent/workflow';
import { assign, createMachine } from 'xstate';

const machine = createMachine({
  id: 'invoice',
  context: ({ input }) => ({ owed: input.usd }),
  initial: 'open',
  states: {
    open: {
      on: { paid: { target: 'closed', actions: assign({ owed: ({ context, event }) => context.owed - event.usd }) } },
      after: { 86400000: 'closed' },
    },
    closed: { type: 'final' },
  },
  output: ({ context }) => context,
});
export default { workflows: [defineWorkflow({ name: 'invoice', machine })] };
`;

test("a config's workflow is run with JSON, says what it waits for, and is sent an event", async () => {
  const place = { cwd: scratch() };
  writeFileSync(join(place.cwd, 'detent.config.ts'), CONFIG);
  expect(await detent(place, 'run', 'twenty dollars')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('input is JSON'),
  });

  const started = await detent(place, 'run', '{"usd": 20}');
  expect(started).toMatchObject({ status: 3, stdout: expect.stringMatching(/→ open[^]*after 1 d in open/) });
  const [, id] = /detent send (\S+) paid/.exec(started.stdout)!;
  expect(await detent(place, 'send', id, 'payed')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('payed'),
  });
  expect(await detent(place, 'send', id, '{"type": "paid", "usd": 15}')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/→ closed[^]*"owed": 5/),
  });
});
