import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createRuntimeIn } from '../../actors/runtime.ts';
import { startServer } from '../cli/command.ts';
import { open } from '../kernel/support.ts';
import { skippingClock, times } from '../loop/support.ts';
import { scratch } from '../support/scratch.ts';
import { eachStore, newSqliteStore } from '../support/stores.ts';
import { startWorker } from '../support/worker.ts';
import { asker } from './fixtures/announcer.ts';

const secret = `whsec_${randomBytes(32).toString('base64')}`;
const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });
const OPENED = { secret, types: ['request.opened'] };

/** `respond` gives a status and headers, or nothing to leave the request hanging. */
async function receiver(respond = (_post): unknown => [204]) {
  const [posts, accepted] = [[], []];
  async function serve(request, response) {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const { headers, url: path } = request;
    const post = {
      ...JSON.parse(body),
      path,
      headers,
      verify: () => new Webhook(secret).verify(body, headers),
    };
    posts.push(post);
    const answer = respond(post);
    if (answer?.[0] === 204) accepted.push(post);
    if (answer) response.writeHead(...answer).end();
  }
  const server = createServer((request, response) => void serve(request, response));
  const listen = (port) => once(server.listen(port, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  await listen(0);
  onTestFinished(stop);
  const { port } = server.address();
  return { url: `http://127.0.0.1:${port}/in`, posts, accepted, stop, resume: () => listen(port) };
}

async function worker(store, webhooks, more = {}) {
  const clock = skippingClock();
  const warnings = [];
  const warn = (fields, message) => warnings.push({ ...fields, message });
  const logger = { info: () => {}, warn, error: warn };
  const options = { agents: [asker], store: store.open(), webhooks, logger, leaseMs: 3_600_000, ...more };
  const runtime = await createRuntimeIn(clock, options);
  onTestFinished(() => runtime.close());
  return { runtime, clock, warnings, ask: () => runtime.run('asker', 'Refund it') };
}

const runsIn = (posts) => posts.map(({ data }) => data.runId);

eachStore('webhooks', (newStore) => {
  test('send the feed from their first start on, signed and in order, and go on after a restart', async () => {
    const [store, all, some] = [newStore(), await receiver(), await receiver()];
    const before = await worker(store, []);
    await before.ask();
    await before.runtime.close();
    const webhooks = [
      { url: all.url, secret },
      { url: some.url, secret, types: ['request.*'] },
    ];
    const first = await worker(store, webhooks);
    const run = await first.ask();
    await until(() => expect([all.posts.length, some.posts.length]).toEqual([2, 1]));
    await first.runtime.close();
    const client = await worker(store, webhooks, { concurrency: 0 });
    await client.runtime.cancel(run.id);
    await worker(store, webhooks);

    const typesIn = ({ posts }) => [...new Set(posts.map(({ type }) => type))];
    await until(() =>
      expect(typesIn(all)).toEqual(['run.started', 'request.opened', 'request.closed', 'run.ended']),
    );
    await until(() => expect(typesIn(some)).toEqual(['request.opened', 'request.closed']));
    expect(new Set(runsIn(all.posts))).toEqual(new Set([run.id]));
    expect(all.posts.filter(({ type }) => type === 'run.started')).toHaveLength(1);
    expect(some.posts[0].verify()).toMatchObject({
      type: 'request.opened',
      data: { request: run.requests[0] },
    });
  });

  test(
    'deliver every request, with three workers under kill -9 and a receiver that is down for a while',
    { timeout: 120_000 },
    async () => {
      const store = newStore();
      let toKill = 0;
      const senderOf = ({ headers }) => Number(atob(headers.authorization.slice(6)).split(':')[1]);
      const killed = [];
      // The sender dies with its request in flight, which the receiver never accepts.
      const inbox = await receiver((post) => {
        if (killed.length === toKill || killed.includes(senderOf(post))) return [204];
        killed.push(senderOf(post));
        return void workers.find(({ child }) => child.pid === senderOf(post)).kill();
      });
      const plan = { location: store.location, namespace: store.namespace, url: inbox.url, secret };
      const workers = times(3, () => startWorker(new URL('fixtures/announcer.ts', import.meta.url), plan));
      const ready = workers.map(({ firstMessage, exited }) => Promise.race([firstMessage, exited]));
      expect(await Promise.all(ready)).toEqual(['ready', 'ready', 'ready']);
      const client = await open(store, [asker], { concurrency: 0 });
      const runs = [];
      const ask = async () =>
        runs.push(...(await Promise.all(times(5, () => client.run('asker', 'Refund it')))));
      const idsIn = (posts) => [...new Set(posts.map(({ data }) => data.requestId))];
      const caughtUp = () => until(() => expect(idsIn(inbox.accepted)).toHaveLength(runs.length));

      await ask();
      await caughtUp();
      toKill = 1;
      await ask();
      await until(() => expect(killed).toHaveLength(1));
      const warnings = [];
      for (const { child } of workers) child.on('message', (warning) => warnings.push(warning));
      inbox.stop();
      await ask();
      await until(() => expect(JSON.stringify(warnings)).toContain('ECONNREFUSED'));
      toKill = 2;
      await inbox.resume();
      await ask();
      await caughtUp();

      expect(killed).toHaveLength(2);
      const opened = [];
      for await (const event of client.feed()) {
        if (event.type === 'request.opened' && opened.push(event.requestId) === runs.length) break;
      }
      expect(idsIn(inbox.accepted)).toEqual(opened);
      for (const post of inbox.posts) expect(post.verify()).toMatchObject({ type: 'request.opened' });
      expect(new Set(inbox.posts.map(({ headers }) => headers['webhook-id'])).size).toBe(runs.length);
    },
  );
});

test('one worker at a time serves an address', async () => {
  const [store, inbox] = [newSqliteStore(), await receiver()];
  const workers = await Promise.all(times(3, () => worker(store, [{ url: inbox.url, ...OPENED }])));
  const ids = [];
  for (const { ask } of workers) ids.push((await ask()).id);
  await until(() => expect(runsIn(inbox.posts)).toEqual(ids));
});

test('a failure is tried again after a wait that grows, and a redirect is not followed', async () => {
  const answers = [[500], [307, { location: '/elsewhere' }], [429, { 'retry-after': '200' }], [204], [204]];
  const arrivals = [];
  const inbox = await receiver(() => (arrivals.push(clock.now()), answers.shift()));
  const { ask, clock, warnings } = await worker(newSqliteStore(), [{ url: inbox.url, ...OPENED }]);
  const [first, second] = [await ask(), await ask()];
  await until(() => {
    // Only while a failure is being waited out, so that no request in flight times out.
    if (warnings.length === arrivals.length) clock.skip(warnings.length < 3 ? 100 : 5000);
    expect(inbox.accepted).toHaveLength(2);
  });
  expect(runsIn(inbox.posts)).toEqual([...times(4, () => first.id), second.id]);
  for (const [at, leastMs] of [1000, 2000, 200_000].entries()) {
    expect(arrivals[at + 1] - arrivals[at]).toBeGreaterThanOrEqual(leastMs);
  }
  expect(inbox.posts.map(({ path }) => path)).not.toContain('/elsewhere');
  expect(warnings[1].error).toContain('Redirects are not followed');
});

test('a dead and a slow address delay nothing else, and their secrets reach no log and no store', async () => {
  const [store, dead, slow, good] = [
    newSqliteStore(),
    await receiver(),
    await receiver(() => {}),
    await receiver(),
  ];
  dead.stop();
  const webhooks = [dead, slow, good].map(({ url }) => ({
    url: `${url.replace('//', '//ops:hunter%402@')}/hunter-path?token=hunter-query`,
    ...OPENED,
  }));
  const { ask, clock, warnings, runtime } = await worker(store, webhooks, { limits: { webhookMs: 600_000 } });
  const ids = [(await ask()).id, (await ask()).id];
  await until(() => expect([runsIn(good.posts), runsIn(slow.posts)]).toEqual([ids, ids.slice(0, 1)]));
  expect(good.posts[0].headers.authorization).toBe(`Basic ${btoa('ops:hunter@2')}`);
  clock.skip(600_000);
  await until(() => expect(JSON.stringify(warnings)).toContain('It did not answer within 600000 ms.'));
  await runtime.close();

  const folder = dirname(store.location);
  const files = readdirSync(folder).map((file) => readFileSync(join(folder, file), 'latin1'));
  const written = JSON.stringify(warnings) + files.join();
  expect(written).toContain('ECONNREFUSED');
  expect(written).toContain('webhook:');
  for (const part of ['hunter', secret.slice(6)]) expect(written).not.toContain(part);
});

test('an event whose session was deleted while it waited is not sent', async () => {
  let isUp = false;
  const inbox = await receiver(() => [isUp ? 204 : 503, { 'retry-after': '100' }]);
  const { ask, runtime, clock, warnings } = await worker(newSqliteStore(), [{ url: inbox.url, ...OPENED }]);
  const [erased, kept] = [await ask(), await ask()];
  await until(() => expect(warnings).toHaveLength(1));
  await runtime.cancel(erased.id);
  await runtime.sessions.delete(erased.sessionId);
  isUp = true;
  clock.skip(100_000);
  await until(() => expect(runsIn(inbox.accepted)).toEqual([kept.id]));
});

test('a named webhook keeps its place when its URL changes', async () => {
  const [store, old, moved] = [newSqliteStore(), await receiver(() => [410]), await receiver()];
  const first = await worker(store, [{ name: 'inbox', url: old.url, ...OPENED }]);
  const { id } = await first.ask();
  await first.runtime.close();
  await worker(store, [{ name: 'inbox', url: moved.url, ...OPENED }]);
  await until(() => expect(runsIn(moved.posts)).toEqual([id]));
});

test('the webhooks of a config file are served', { timeout: 60_000 }, async () => {
  const [cwd, inbox] = [scratch(), await receiver()];
  const config = `import { asker } from '${new URL('fixtures/announcer.ts', import.meta.url).href}';
    export default { agents: [asker], webhooks: [${JSON.stringify({ url: inbox.url, ...OPENED })}] };`;
  writeFileSync(join(cwd, 'detent.config.ts'), config);
  const { api } = await startServer({ cwd });
  const { id } = await api('/runs', { agent: 'asker', input: 'Refund it' });
  await until(() => expect(runsIn(inbox.posts)).toEqual([id]));
});

test.for([
  [[{ url: 'ftp://ops:hunter@127.0.0.1' }], 'url: Expected an http or https URL'],
  [[{ secret: 'hunter' }], 'secret: Expected whsec_'],
  [[{ secret: undefined }], 'secret: '],
  [[{ types: ['call.*'] }], 'It matches none of run.started'],
  [[{ type: ['run.*'] }], '"type"'],
  [[{}, {}], 'would share a cursor'],
])('the webhooks %j are refused at the start', async ([mistakes, cause]) => {
  const { url } = await receiver();
  const webhooks = mistakes.map((mistake) => ({ url, secret, ...mistake }));
  const { message } = await worker(newSqliteStore(), webhooks).catch((error) => error);
  expect(message).toContain(cause);
  expect(message).not.toContain('hunter');
});
