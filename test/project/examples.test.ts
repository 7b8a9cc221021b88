import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const folder = join(import.meta.dirname, '../../examples');

const EXPECTED = {
  'refund.ts': [
    'The run is waiting.',
    'I have refunded $20 on order 7.',
    'refund: succeeded',
    'Refunds made: 1',
  ],
  'shadow-mode.ts': [
    'restart simulated: "systemctl restart checkout"',
    'restart succeeded',
    'restart blocked',
    'Real restarts: 1',
  ],
  'deploy.ts': [
    'The run is waiting: Building v2.',
    'Delivery 2: 204',
    'deploy: succeeded. Builds started: 1',
  ],
  'team.ts': ['operator asks to restart. The lead wants', 'restart: succeeded, by operator'],
  'order.ts': [
    'The kettle is "shipped": charge succeeded, ship succeeded, email succeeded',
    'The piano is "refunded": charge succeeded, ship failed, refund succeeded',
  ],
  'returns.ts': ['"awaitingParcel", and waits for parcel.arrived', 'ended in "refunded". Refunds made: 1'],
  'redact.ts': ['I have written to [email].', 'Addresses sent to the model: 0. In the stored events: 0.'],
  'check-answer.ts': [
    'Sent back: No email was sent.',
    'I have refunded order 7. I could not send the email.',
  ],
  'mounted.ts': ['north asks, and hears: You are on the Team plan.', 'and gets 404'],
};

test.for(Object.entries(EXPECTED))('the example %s runs to its end', async ([name, lines]) => {
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--conditions=detent-source',
    join(folder, name),
  ]);
  for (const line of lines) expect(stdout).toContain(line);
});

test('no example goes untested', () => {
  expect(readdirSync(folder).sort()).toEqual(Object.keys(EXPECTED).sort());
});
