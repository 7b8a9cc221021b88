import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createAnthropic } from '@ai-sdk/anthropic';
import { languageModel } from 'detent';
import { expect, onTestFinished, test } from 'vitest';
import { runSession } from '../live/session.ts';
import { type Asked, type HostName, HOSTS, type Said, startHost } from '../support/hosts.ts';
import { scratch } from '../support/scratch.ts';
import { apiKey } from './support.ts';

const call = (tool: string, order = '7') => ({ tool, input: { order } });
const SUMMARY = 'Order 7 was refunded, and minutes were filed.';

/** Plays a model that does as the session's messages ask. */
function obedient() {
  const callsByMessage: [string, Said[]][] = [
    ['Look up order 7.', [call('lookup')]],
    ['Refund order 7', [call('refund')]],
    ['had an extra', [{ tool: 'find_tools', input: { query: 'wrapping' } }, call('wrapping_price')]],
    ['Look up order 8.', [call('lookup', '8')]],
    ['Look up order 9.', [call('lookup', '9')]],
  ];
  return ({ tools, mayCall, sent }: Asked): Said => {
    if (tools.length === 0) return { text: SUMMARY };
    const calls = callsByMessage.findLast(([message]) => sent.includes(message))?.[1];
    return (mayCall && calls?.shift()) || { text: 'That is done.' };
  };
}

async function serveHost(name: HostName) {
  const host = await startHost(name, obedient());
  onTestFinished(host.close);
  return host;
}

async function sessionOn(
  name: HostName,
  modelOf = (spec, baseUrl) => languageModel(spec, { baseUrl, apiKey }),
) {
  const host = await serveHost(name);
  const [model, nextModel] = host.specs.map((spec) => modelOf(spec, host.baseUrl));
  const session = runSession({ model, nextModel, file: join(scratch(), 'session.db') });
  await session.finally(() => expect(host.refusals).toEqual([]));
  return host.asked;
}

test.for(Object.keys(HOSTS) as HostName[])('no request of a whole session is refused by %s', async (name) => {
  const asked = await sessionOn(name);
  expect(asked[0].tools).not.toContain('wrapping_price');
  expect(asked.some(({ sent }) => sent.includes(SUMMARY))).toBe(true);
  expect(asked.some(({ tools, mayCall }) => tools.length > 0 && !mayCall)).toBe(true);
  expect(asked.at(-1).model).not.toBe(asked[0].model);
});

test("a user's own Claude model gets its thinking back while that is valid, and is marked for caching", async () => {
  const asked = await sessionOn('anthropic', (spec, baseURL) =>
    createAnthropic({ baseURL, apiKey })(spec.split(':')[1]),
  );
  const thoughts = asked.map(({ sent }) => sent.match(/"signature"/g)?.length ?? 0);
  // The fourth request follows the restart, and the sixth the change of tools.
  expect(thoughts.slice(0, 7)).toEqual([0, 1, 2, 3, 4, 0, 1]);
  for (const { sent } of asked) expect(sent.match(/"cache_control"/g)).toHaveLength(2);
});

test('a session can pass from one provider to another', async () => {
  const script = obedient();
  const hosts = await Promise.all([
    startHost('a host that numbers its calls', script),
    startHost('anthropic', script),
  ]);
  for (const host of hosts) onTestFinished(host.close);
  const [model, nextModel] = hosts.map(({ specs, baseUrl }) => languageModel(specs[0], { baseUrl, apiKey }));
  await runSession({ model, nextModel, file: join(scratch(), 'session.db') });
  expect(hosts.flatMap(({ refusals }) => refusals)).toEqual([]);
});

test('the live test runs that session, and fails when a request is refused', async () => {
  const { baseUrl, specs } = await serveHost('anthropic');
  const env = { DETENT_BASE_URL: baseUrl, DETENT_API_KEY: apiKey };
  const main = join(import.meta.dirname, '../live/main.ts');
  const live = (...models: string[]) =>
    promisify(execFile)(process.execPath, ['--conditions=detent-source', main, ...models], { env });
  expect((await live(...specs)).stdout).toContain('ok   a change of model\nNo request was refused.');
  await expect(live('deepseek:deepseek-flash', specs[1])).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining('FAIL a tool'),
  });
});
