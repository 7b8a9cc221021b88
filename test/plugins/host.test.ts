import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { definePlugin } from '../../harness/plugins/plugin.ts';
import { hosted, hosting, tool } from './hosting.ts';

const never = () => new Promise(() => {});

/** A plugin that provides a service and a tool of its own name, and writes down its life. */
function part(name, story, { needs, provides, wait } = {}) {
  return definePlugin({
    name,
    needs,
    provides,
    async setup({ provide, addTool, onDispose }) {
      story.push(`+${name}`);
      onDispose(() => story.push(`-${name}`));
      provide(name, {});
      addTool(tool(name));
      await wait?.();
    },
  });
}

const chain = (story) => [
  part('api', story, { needs: ['cache'] }),
  part('cache', story, { needs: ['db'] }),
  part('db', story),
];

function fakeClock() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
}

describe('loading', () => {
  test('plugins load in the order of their needs, not of the list', async () => {
    const story = [];
    const { info } = await hosted(chain(story));
    expect(story).toEqual(['+db', '+cache', '+api']);
    expect(info('cache')).toEqual({
      name: 'cache',
      state: 'ACTIVE',
      agents: ['main'],
      needs: ['db'],
      provides: ['cache'],
      tools: ['cache'],
    });
  });

  test('a plugin gets the services that it needs and no others', async () => {
    const setup = vi.fn();
    const both = ({ provide }) => [provide('a', 1), provide('b', 2)];
    await hosted([
      { name: 'user', needs: ['a'], setup },
      { name: 'both', setup: both },
    ]);
    expect(setup.mock.calls[0][0].services).toEqual({ a: 1 });
  });

  test('a service that is provided late wakes those that wait for it', async () => {
    let provide;
    const { info } = await hosted([
      part('user', [], { needs: ['late'] }),
      { name: 'slow', setup: (context) => void (provide = context.provide) },
    ]);
    expect(info('user')).toMatchObject({ state: 'PENDING', missing: ['late'] });
    provide('late', {});
    await expect.poll(() => info('user').state).toBe('ACTIVE');
  });

  test('agents share one fiber of a plugin, and only they get its tools', async () => {
    const story = [];
    const db = part('db', story);
    const { toolsOf, info } = await hosted({ a: [db, db], b: [db], c: [] });
    expect(story).toEqual(['+db']);
    expect(['a', 'b', 'c'].map((agent) => toolsOf(agent))).toEqual([['db'], ['db'], []]);
    expect(info('db').agents).toEqual(['a', 'b']);
  });

  test('a tool with a broken schema is disabled alone', async () => {
    const setup = ({ addTool }) => [
      addTool(tool('good')),
      addTool(tool('bad', { input: { type: 'string' } })),
    ];
    const { info } = await hosted([{ name: 'mixed', setup }]);
    expect(info('mixed')).toMatchObject({
      state: 'ACTIVE',
      tools: ['good'],
      disabledTools: [{ name: 'bad', reason: expect.stringContaining('must describe an object') }],
    });
  });

  test.each([
    [[{ name: '', setup() {} }], 'needs a name'],
    [[{ name: 'a' }], 'setup must be a function'],
    [[{ name: 'a', needs: 'db', setup() {} }], 'needs must be a list'],
    [[[part('a', [])]], 'Spread it'],
    [[part('a', []), part('a', [])], 'Two plugins are named "a"'],
  ])('a mistake in the list of plugins is refused: %#', (plugins, message) => {
    expect(() => hosting(plugins)).toThrow(message);
  });
});

describe('waiting', () => {
  test('an agent waits for its own plugins, and for what they need from others', async () => {
    const gate = Promise.withResolvers();
    const { host } = hosting({
      a: [part('db', [], { wait: () => gate.promise })],
      b: [part('api', [], { needs: ['db'] })],
      c: [part('clock', [])],
    });
    await host.settled('c');
    expect(['a', 'b', 'c'].map((agent) => host.loading(agent))).toEqual(['db', 'api', undefined]);
    gate.resolve();
    await host.settled();
    expect(host.loading('b')).toBeUndefined();
  });

  test('nobody waits for a service that no loading plugin will provide', async () => {
    const { host, info } = hosting({
      a: [part('db', [], { provides: ['db'], wait: never })],
      b: [part('api', [], { needs: ['mail'] })],
    });
    await host.settled('b');
    expect(info('api')).toMatchObject({ state: 'PENDING', missing: ['mail'] });
  });

  test('a cycle is named, and is not waited for', async () => {
    const { info } = await hosted([
      part('a', [], { needs: ['b'] }),
      part('b', [], { needs: ['storage'] }),
      part('c', [], { needs: ['a'], provides: ['storage'] }),
      part('outsider', [], { needs: ['a'] }),
    ]);
    expect(info('a')).toMatchObject({ state: 'PENDING', error: expect.stringContaining('a → b → c → a') });
    expect(info('outsider')).not.toHaveProperty('error');
  });
});

describe('failing', () => {
  test('a failed set-up is undone in reverse, and stops only its dependents', async () => {
    const story = [];
    function setup({ onDispose, addTool, provide }) {
      onDispose(() => story.push('first'));
      onDispose(() => story.push('second'));
      addTool(tool('query'));
      provide('db', {});
      throw new Error('no disk');
    }
    const { info, toolsOf } = await hosted([
      { name: 'db', setup },
      part('api', [], { needs: ['db'] }),
      part('clock', []),
    ]);
    expect(story).toEqual(['second', 'first']);
    expect(info('db')).toMatchObject({ state: 'FAILED', error: 'Set-up failed: no disk' });
    expect(info('api')).toMatchObject({ state: 'PENDING', missing: ['db'] });
    expect(toolsOf()).toEqual(['clock']);
  });

  test('a set-up that runs out of time fails, and what it does afterwards is undone', async () => {
    fakeClock();
    let context;
    const { info, toolsOf } = hosting([{ name: 'slow', setup: (given) => ((context = given), never()) }]);
    await vi.advanceTimersByTimeAsync(59_999);
    expect(info('slow').state).toBe('LOADING');
    await vi.advanceTimersByTimeAsync(1);
    expect(info('slow')).toMatchObject({ state: 'FAILED', error: expect.stringContaining('60000 ms') });
    const cleanUp = vi.fn();
    context.addTool(tool('late'));
    context.onDispose(cleanUp);
    expect(context.signal.aborted).toBe(true);
    expect(toolsOf()).toEqual([]);
    expect(cleanUp).toHaveBeenCalledOnce();
  });

  test.each([
    ['service', ({ provide }) => provide('db', {}), 'Plugin "db" already provides "db"'],
    ['tool', ({ addTool }) => addTool(tool('db')), 'already has a tool named "db", from plugin "db"'],
  ])('the second plugin to offer a %s fails', async (_, setup, message) => {
    const { info, toolsOf } = await hosted([part('db', []), { name: 'rival', setup }]);
    expect(info('rival')).toMatchObject({ state: 'FAILED', error: expect.stringContaining(message) });
    expect(toolsOf()).toEqual(['db']);
  });

  test('clean-ups that throw or hang are logged, and the rest still run', async () => {
    fakeClock();
    const last = vi.fn();
    const cleanUps = [last, never, () => Promise.reject(new Error('stuck'))];
    const { host, logs } = await hosted([
      { name: 'messy', setup: ({ onDispose }) => cleanUps.map(onDispose) },
    ]);
    const unloading = host.unload('messy');
    await vi.advanceTimersByTimeAsync(10_000);
    expect((await unloading).state).toBe('DISPOSED');
    expect(last).toHaveBeenCalledOnce();
    expect(logs.map(({ error }) => error)).toEqual(['stuck', 'It did not finish within 10000 ms.']);
  });
});

describe('reloading and unloading', () => {
  test('a reload takes dependents down first and brings them back last', async () => {
    const story = [];
    const { host, toolsOf } = await hosted(chain(story));
    story.length = 0;
    const reloading = host.reload('db');
    expect(host.loading('main')).toBeDefined();
    expect((await reloading).state).toBe('ACTIVE');
    expect(story).toEqual(['-api', '-cache', '-db', '+db', '+cache', '+api']);
    expect(toolsOf()).toEqual(['db', 'cache', 'api']);
  });

  test('a reload makes a new fiber', async () => {
    const lives = new Map();
    function inspect({ type, actorRef, snapshot }) {
      if (type === '@xstate.snapshot') lives.set(actorRef, [...(lives.get(actorRef) ?? []), snapshot.value]);
    }
    const { host } = await hosted([part('db', [])], { inspect });
    await host.reload('db');
    expect([...lives.values()]).toEqual([
      ['PENDING', 'LOADING', 'ACTIVE', 'UNLOADING', 'DISPOSED'],
      ['PENDING', 'LOADING', 'ACTIVE'],
    ]);
  });

  test('dependents of an unloaded plugin wait until it is back', async () => {
    const { host, info, toolsOf } = await hosted(chain([]));
    expect((await host.unload('cache')).state).toBe('DISPOSED');
    expect(info('api')).toMatchObject({ state: 'PENDING', missing: ['cache'] });
    expect(host.loading('main')).toBeUndefined();
    expect(toolsOf()).toEqual(['db']);
    await host.reload('cache');
    expect(toolsOf()).toEqual(['db', 'cache', 'api']);
  });

  test('an unloaded plugin stays unloaded when what it needs is reloaded', async () => {
    const { host, info } = await hosted(chain([]));
    await host.unload('api');
    await host.reload('db');
    expect(info('api').state).toBe('DISPOSED');
  });

  test('a reload gives a failed plugin another try', async () => {
    const setup = vi.fn().mockRejectedValueOnce(new Error('not yet'));
    const { host, info } = await hosted([{ name: 'flaky', setup }]);
    expect(info('flaky').state).toBe('FAILED');
    expect(await host.reload('flaky')).toEqual({ ...info('flaky'), state: 'ACTIVE', error: undefined });
  });

  test('an unknown name is not found', async () => {
    const { host } = await hosted([part('db', [])]);
    await expect(host.reload('bd')).rejects.toMatchObject({ code: 'not_found' });
    await expect(host.unload('bd')).rejects.toThrow('The plugins are: db');
  });

  test('onChange hears of each state', async () => {
    const seen = new Set();
    const gate = Promise.withResolvers();
    const world = hosting([part('db', [], { wait: () => gate.promise })], {
      onChange: () => seen.add(world.info('db').state),
    });
    await expect.poll(() => [...seen]).toEqual(['LOADING']);
    gate.resolve();
    await world.host.settled();
    await world.host.unload('db');
    expect([...seen]).toEqual(['LOADING', 'ACTIVE', 'UNLOADING', 'DISPOSED']);
  });

  test('closing stops a set-up in progress, and leaves no timer', async () => {
    fakeClock();
    const story = [];
    const { host } = hosting([part('db', story), part('api', story, { needs: ['db'], wait: never })]);
    await vi.advanceTimersByTimeAsync(0);
    await host.close();
    expect(story).toEqual(['+db', '+api', '-api', '-db']);
    expect(vi.getTimerCount()).toBe(0);
    await expect(host.reload('db')).rejects.toMatchObject({ code: 'conflict' });
  });

  test('under any overlap of commands, a plugin is up once at most, and only while its needs are', async () => {
    const needs = { api: ['cache'], cache: ['db'], db: [] };
    const command = fc.record({
      verb: fc.constantFrom('reload', 'unload'),
      name: fc.constantFrom(...Object.keys(needs)),
      ticks: fc.nat(40),
    });
    const property = fc.asyncProperty(fc.array(command, { maxLength: 8 }), async (commands) => {
      const story = [];
      const { host, toolsOf } = hosting(chain(story));
      const replies = [];
      const wanted = { api: true, cache: true, db: true };
      for (const { verb, name, ticks } of commands) {
        for (let tick = 0; tick < ticks; tick++) await Promise.resolve();
        replies.push(host[verb](name));
        wanted[name] = verb === 'reload';
      }
      await Promise.all([...replies, host.settled()]);
      const isUp = (name) => wanted[name] && needs[name].every(isUp);
      expect(toolsOf().sort()).toEqual(Object.keys(needs).filter(isUp));
      await host.close();

      const up = new Set();
      for (const line of story) {
        const name = line.slice(1);
        expect(up.delete(name)).toBe(line.startsWith('-'));
        if (line.startsWith('+')) up.add(name);
        expect([...up].flatMap((each) => needs[each]).filter((need) => !up.has(need))).toEqual([]);
      }
      expect(up.size).toBe(0);
    });
    await fc.assert(property, { seed: 4, numRuns: 500 });
  });
});
