import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/scratch.ts';
import { official } from './servers.ts';

/** The suite also grades how late a reconnection is, which on a busy machine measures the machine. */
const isOnlyLate = ({ id, details }) => id === 'client-sse-retry-timing' && details?.tooEarly === false;

test.each([
  ['initialize', 'mcp-client-initialization', []],
  ['tools_call', 'tool-add-numbers', ['succeeded']],
  ['sse-retry', 'client-sse-last-event-id', ['succeeded']],
])('an agent passes the official client scenario %s', async (scenario, keyCheck, outcomes) => {
  const results = scratch();
  const client = 'node --conditions=detent-source fixtures/conformance-client.ts';
  const { command, args } = official(
    'conformance',
    'client',
    '--command',
    client,
    '--scenario',
    scenario,
    '-o',
    results,
  );
  await once(spawn(command, args, { cwd: import.meta.dirname, stdio: 'ignore' }), 'exit');

  const read = (file) => JSON.parse(readFileSync(join(results, readdirSync(results)[0], file), 'utf8'));
  const checks = read('checks.json').filter((check) => check.status !== 'INFO' && !isOnlyLate(check));
  expect(checks.filter(({ status }) => status !== 'SUCCESS')).toEqual([]);
  expect(checks.map(({ id }) => id)).toContain(keyCheck);
  expect(read('stdout.txt')).toEqual({ state: 'ACTIVE', status: 'completed', outcomes });
});
