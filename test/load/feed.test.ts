import type { Runtime } from 'detent';
import { redisStore } from 'detent/redis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { agentWith, calling, open, tool } from '../kernel/support.ts';
import { proxyTo, replicaOf, serve } from '../stores/servers.ts';
import { redisServer } from '../support/redis.ts';
import { eachStore } from '../support/stores.ts';

const agents = [agentWith(['Done.'])];

/** Pulls one event at a time, so that the test decides when the reader looks. */
function reader(runtime: Runtime, after?: number) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const feed = runtime.feed({ after, signal: stop.signal })[Symbol.asyncIterator]();
  return async (count: number) => {
    const events = [];
    while (events.length < count) events.push((await feed.next()).value);
    return events;
  };
}

eachStore('the feed', (newStore) => {
  test('tells a reader that is ahead of the store, and gives it what follows', async () => {
    const runtime = await open(newStore(), agents);
    const next = reader(runtime, 999_999_999_999_999);

    expect(await next(1)).toMatchObject([{ type: 'feed.rewound', from: 999_999_999_999_999 }]);
    const { id } = await runtime.run('clerk', 'Hello');
    expect(await next(2)).toMatchObject([{ runId: id }, { runId: id, type: 'run.ended' }]);
  });

  test('does not take a deleted session for a loss', async () => {
    const runtime = await open(newStore(), agents);
    const { sessionId } = await runtime.run('clerk', 'Hello');
    const next = reader(runtime);
    await next(2);

    await runtime.sessions.delete(sessionId);
    const following = next(1);
    const { id } = await runtime.run('clerk', 'Hello');

    expect(await following).toMatchObject([{ type: 'run.started', runId: id }]);
  });
});

describe.skipIf(!redisServer)('the feed, after a replica that lags is promoted', () => {
  test('says that it went back, and skips nothing new, even if the reader looks only later', async () => {
    const primary = await serve();
    const replica = await replicaOf(primary);
    const proxy = await proxyTo(primary);
    const asking = [
      agentWith([calling('pay'), 'Done.'], { tools: [tool('pay', () => 'Paid.', { tier: 'high' })] }),
    ];
    const runtime = await open({ location: proxy.url, open: () => redisStore(proxy.url) }, asking);
    const { id, requests } = await runtime.run('clerk', 'Pay');
    await expect.poll(async () => (await replica.admin.keys('*:requests')).length).toBe(1);
    await replica.cutOff();
    await runtime.respond(id, requests[0]!.id, { type: 'reject' });
    await runtime.wait(id);
    const next = reader(runtime);
    const [lost] = (await next(4)).slice(-1);

    await replica.admin.replicaof('NO', 'ONE');
    proxy.pointAt(replica);
    await primary.admin.call('CLIENT', 'KILL', 'TYPE', 'normal');
    await expect.poll(() => runtime.get(id).catch(() => {})).toMatchObject({ status: 'waiting' });
    await runtime.cancel(id);

    expect(await next(3)).toMatchObject([
      { type: 'feed.rewound', from: lost.id },
      { type: 'request.closed', resolution: 'cancelled' },
      { type: 'run.ended', status: 'cancelled' },
    ]);
  });
});
