import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sqliteStore } from 'detent/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { realEnvironment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { launch } from '../cli/command.ts';
import { agentWith, calling, open, tool } from '../kernel/support.ts';
import { freezable } from '../scenarios/fixtures/wrappers.ts';
import { scratch } from '../support/scratch.ts';
import { eachStore, type TestStore } from '../support/stores.ts';

const LEASE_MS = 300;
const silent = { info() {}, warn() {}, error() {} };

/** A worker that is replaced whenever it dies. A run does what its input names, and `kill` ends the worker. */
function supervised(store: TestStore) {
  const log = { deaths: 0, companyAtDeath: [] as number[] };
  async function boot() {
    const process = freezable(store.open(), realEnvironment);
    let [isDead, atWork] = [false, 0];
    async function work(signal?: AbortSignal) {
      atWork++;
      await sleep(200, undefined, { signal }).finally(() => atWork--);
      return 'Done.';
    }
    async function kill() {
      await sleep(50);
      if (isDead) return 'Too late.';
      isDead = true;
      process.freeze();
      log.deaths++;
      log.companyAtDeath.push(atWork);
      // Its successor finds every lease run out at once, which is the worst case.
      void sleep(LEASE_MS + 50).then(boot);
      return 'Too late.';
    }
    const agent = agentWith(
      ({ prompt, turn }) => {
        const task = /kill in the \w+|think|read/.exec(
          JSON.stringify(prompt.find(({ role }) => role === 'user')),
        )![0];
        if (turn > 0) return 'Done.';
        if (task === 'kill in the model') return kill();
        return task === 'think' ? sleep(200, 'Done.') : calling(task.split(' ')[0]!);
      },
      { tools: [tool('read', (_, { signal }) => work(signal)), tool('kill', kill)] },
    );
    const options = { agents: [agent], store: process.store, leaseMs: LEASE_MS, logger: silent };
    const runtime = await createRuntimeIn(process.env, options);
    stops.push(() => (process.thaw(), runtime.close()));
  }
  const stops: (() => Promise<void>)[] = [];
  onTestFinished(async () => {
    await Promise.all(stops.map((stop) => stop()));
  });
  return { boot, log };
}

eachStore('a run that ends its worker', (newStore) => {
  async function besideTwenty(input: string) {
    const store = newStore();
    const client = await open(store, [agentWith([])], { concurrency: 0 });
    const guilty = await client.start('clerk', input);
    const tasks = Array.from({ length: 20 }, (_, at) => (at % 2 ? 'think' : 'read'));
    const others = await Promise.all(tasks.map((task) => client.start('clerk', task)));
    const { boot, log } = supervised(store);
    await boot();

    for (const [at, { id }] of others.entries()) {
      expect(await client.wait(id)).toMatchObject({ status: 'completed' });
      expect(await client.evidence(id)).toMatchObject(tasks[at] === 'read' ? [{ outcome: 'succeeded' }] : []);
    }
    return { run: await client.wait(guilty.id), client, ...log };
  }

  test('in a model call is the only one to reach crash_loop', async () => {
    const { run, deaths, companyAtDeath } = await besideTwenty('kill in the model');

    expect(run).toMatchObject({ status: 'failed', error: { code: 'crash_loop' } });
    expect(deaths).toBe(5);
    expect(companyAtDeath.slice(3)).toEqual([0, 0]);
  });

  test('in a tool is the only one whose call fails', async () => {
    const { run, client, deaths } = await besideTwenty('kill in the tool');

    expect(await client.evidence(run.id)).toMatchObject([{ outcome: 'failed' }]);
    expect(deaths).toBe(4);
  });
});

test.for([['worker'], ['serve', '--port', '0']])(
  '%s logs a promise that a tool leaves rejected, and carries on',
  async (command) => {
    const cwd = scratch();
    writeFileSync(
      join(cwd, 'detent.config.ts'),
      `import { defineAgent, defineTool } from 'detent';
      import { scriptedModel } from 'detent/testing';
      const execute = () => {
        Promise.reject(new Error('Left behind'));
        return new Promise((resolve) => setTimeout(resolve, 20, 'Read.'));
      };
      const tools = [defineTool({ name: 'read', description: 'Read', input: { type: 'object' }, readOnly: true, execute })];
      const read = { calls: [{ tool: 'read' }] };
      export default { agents: [defineAgent({ name: 'clerk', model: scriptedModel([read, read, 'Done.']), tools })] };`,
    );
    const location = join(cwd, 'runs.db');

    const client = await open({ location, open: () => sqliteStore(location) }, [agentWith([])], {
      concurrency: 0,
    });
    const { id } = await client.start('clerk', 'Read twice');
    const process = launch({ cwd }, [...command, '--store', location]);

    await process.printed('run.ended');

    expect(await client.get(id)).toMatchObject({ status: 'completed' });
    const { status, stderr } = await process.kill('SIGTERM');
    expect(status).toBe(0);
    expect(stderr.match(/"error":"Left behind"/g)).toHaveLength(2);
  },
);
