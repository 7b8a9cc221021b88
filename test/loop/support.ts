import { createRuntime, defineAgent, languageModel } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { expect, onTestFinished } from 'vitest';
import { realEnvironment } from '../../actors/environment.ts';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { startEndpoint } from '../support/endpoint.ts';
import { newLedger } from '../support/ledger.ts';
import { reader, shopTools } from './shop.ts';

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Stands for a reply or a tool, and holds back its value until it is released. */
export function held(value) {
  const [reached, released] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  async function hold() {
    reached.resolve();
    await released.promise;
    return value;
  }
  return Object.assign(hold, { reached: reached.promise, release: released.resolve });
}

/** A tool that runs until its signal is aborted. */
export function endlessTool(name, more = {}) {
  const { promise: started, resolve } = Promise.withResolvers<AbortSignal>();
  function execute(_input, { signal }) {
    resolve(signal);
    return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  }
  return { tool: reader(name, execute, more), started };
}

/** The real clock, which can also jump ahead and fire the timers that it passes. */
export function skippingClock() {
  let skippedMs = 0;
  const now = () => Date.now() + skippedMs;
  const timers = new Set<{ at: number; arm(): void }>();
  function after(ms, then) {
    let handle;
    const stop = () => void (clearTimeout(handle), timers.delete(timer));
    const timer = {
      at: now() + ms,
      arm() {
        clearTimeout(handle);
        handle = setTimeout(() => (stop(), then()), Math.max(0, timer.at - now()));
      },
    };
    timers.add(timer);
    timer.arm();
    return stop;
  }
  function skip(ms) {
    skippedMs += ms;
    for (const timer of timers) timer.arm();
  }
  return { ...realEnvironment, now, after, skip };
}

/** A script is a function of the request, or a list with a reply, or a function that gives one, for each request. */
async function serve(script) {
  const endpoint = await startEndpoint((request) => {
    const reply = Array.isArray(script) ? script[endpoint.requests.length - 1] : script;
    if (reply === undefined) throw new Error(`The script has no reply ${endpoint.requests.length}.`);
    return typeof reply === 'function' ? reply(request) : reply;
  });
  onTestFinished(async () => {
    await endpoint.close();
    // So every test also shows that each call had one result next to it, and that the history stayed valid.
    expect(endpoint.refusals).toEqual([]);
  });
  return endpoint;
}

/** One agent, `shop`, on a real provider whose endpoint follows a script. `tools` adds to the shop's own. */
export async function startShop(script, definition = {}, settings = {}) {
  const { store, clock, provider = 'compatible:test', ...options } = settings;
  const endpoint = await serve(script);
  const ledger = newLedger();
  const agent = defineAgent({
    name: 'shop',
    model: languageModel(provider, { baseUrl: endpoint.url, apiKey: 'test-key' }),
    ...definition,
    tools: [...shopTools(ledger), ...(definition.tools ?? [])],
  });

  /** Another runtime on the same store. */
  async function open(more = {}) {
    const logger = { info() {}, warn() {}, error: console.error };
    const all = {
      agents: [agent],
      store: store?.open() ?? sqliteStore(':memory:'),
      logger,
      ...options,
      ...more,
    };
    const runtime = await (clock ? createRuntimeIn(clock, all) : createRuntime(all));
    onTestFinished(() => runtime.close());
    return runtime;
  }

  const shop = {
    runtime: await open(),
    url: endpoint.url,
    requests: endpoint.requests,
    ledger,
    open,
    start: (input = 'Help me', start?) => shop.runtime.start('shop', input, start),
    run: (input = 'Help me', start?) => shop.runtime.run('shop', input, start),
    async restart() {
      await shop.runtime.close();
      shop.runtime = await open();
    },
    async reply(run, reply = { type: 'approve' }) {
      await shop.runtime.respond(run.id, run.requests[0].id, reply);
      return shop.runtime.wait(run.id);
    },
    outcomes: async (run) => (await shop.runtime.evidence(run.id)).map(({ outcome }) => outcome),
    events: (run) => Array.fromAsync(shop.runtime.events(run.id)),
    /** What a request holds after the model's last reply. */
    told(index) {
      const { messages } = endpoint.requests.at(index);
      const since = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
      return since.flatMap(({ role, content }) => (role === 'system' ? [] : content)).join('\n');
    },
  };
  return shop;
}

/** Follows a run live from its start. `begin` is the script's first reply, which is held until then. */
export async function watch(shop, begin, start?) {
  const run = await shop.start('Help me', start);
  const events = [];
  for await (const event of shop.runtime.events(run.id)) {
    events.push(event);
    begin.release();
  }
  return events;
}

export const ofType = (events, ...types) => events.filter(({ type }) => types.includes(type));
export const toolNames = ({ tools }) => tools.map((tool) => tool.function.name);
