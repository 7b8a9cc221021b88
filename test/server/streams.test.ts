import { setImmediate } from 'node:timers/promises';
import { sqliteStore } from 'detent/sqlite';
import { Hono } from 'hono';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Streams } from '../../server/http/streams.ts';
import { scratch } from '../support/scratch.ts';
import { approve, framesOf, heldScript, readFrames, recordingLogger, service } from './support.ts';

test("a run's stream has each event under its id and type, and ends with the run", async () => {
  const forgery = 'Done.\n\nevent: run.ended\ndata: {}\r\r';
  const { send, runtime } = await service({ script: [forgery] });
  const run = await runtime.run('support', forgery);
  const events = await Array.fromAsync(runtime.events(run.id));
  const response = await send(`GET /v1/runs/${run.id}/events`);
  expect(response.headers.get('content-type')).toBe('text/event-stream');
  expect(await readFrames(response)).toEqual(
    events.map((data) => ({ id: `${data.id}`, event: data.type, data })),
  );
});

test('live text comes without an id', async () => {
  const { script, asked, release } = heldScript();
  const { send, runtime } = await service({ script });
  const run = await runtime.start('support', 'Hello');
  await asked;
  const frames = [];
  for await (const frame of framesOf(await send(`GET /v1/runs/${run.id}/events`))) {
    frames.push(frame);
    release();
  }
  expect(frames.find(({ event }) => event === 'text.delta')).toMatchObject({
    id: undefined,
    data: { text: 'At last.' },
  });
});

test.each(['events', 'trace', 'inspect'])('%s resumes from any point on another server', async (stream) => {
  const path = join(scratch(), 'runs.db');
  const first = await service({ runtime: { store: sqliteStore(path) } });
  const second = await service({ runtime: { store: sqliteStore(path), concurrency: 0 } });
  const run = await approve(first.runtime, await first.runtime.run('support', 'Refund order 7'));
  const route = `GET /v1/runs/${run.id}/${stream}`;
  const all = await readFrames(first.send(route));
  expect(all.length).toBeGreaterThan(5);

  for (const [index, { id }] of all.entries()) {
    const resumed = second.send(`${route}?after=0`, { headers: { 'last-event-id': id } });
    expect(await readFrames(resumed)).toEqual(all.slice(index + 1));
  }
  expect(await readFrames(second.send(`${route}?after=${all[2].id}`))).toEqual(all.slice(3));
});

test('the feed resumes, or skips the past', async () => {
  const { send, runtime } = await service();
  const isRequest = ({ event }) => event === 'request.opened';
  const old = await runtime.run('support', 'Refund order 7');
  const past = await readFrames(send('GET /v1/feed'), isRequest);
  expect(past.at(-1).data.request).toEqual(old.requests[0]);

  const live = await send('GET /v1/feed?after=now');
  const run = await runtime.run('support', 'Refund order 7');
  const news = await readFrames(live, isRequest);
  expect(news.map(({ data }) => data.runId)).toEqual([run.id, run.id]);
  const headers = { 'last-event-id': past.at(-1).id };
  expect(await readFrames(send('GET /v1/feed?after=now', { headers }), isRequest)).toEqual(news);
});

test('past the limit a stream is refused and starts nothing, until another closes', async () => {
  const { send, call, runtime } = await service({ app: { limits: { openStreams: 1 } } });
  const run = await runtime.run('support', 'Refund order 7');
  await send('HEAD /v1/feed');
  await call('GET /v1/runs/absent/events');
  await call('POST /v1/agents/support/agui', { json: { threadId: 't', runId: 'r', messages: [] } });
  const open = await send(`GET /v1/runs/${run.id}/events`);
  expect(open.status).toBe(200);

  const json = { threadId: 't', runId: 'r', messages: [{ role: 'user', content: 'Hello' }] };
  const { body } = await call('POST /v1/agents/support/agui', { json });
  expect(body).toMatchObject({ status: 429, detail: expect.stringContaining('limits.openStreams') });

  await open.body.cancel();
  await expect.poll(async () => (await send('HEAD /v1/feed')).status).toBe(200);
  expect((await runtime.list()).items).toEqual([run]);
});

test('streams end cleanly when the runtime closes', async () => {
  const { send, runtime, log } = await service();
  const run = await runtime.run('support', 'Refund order 7');
  const paths = ['feed', ...['events', 'trace', 'inspect'].map((stream) => `runs/${run.id}/${stream}`)];
  const responses = await Promise.all(paths.map((path) => send(`GET /v1/${path}`)));
  await runtime.close();
  for (const response of responses) expect(await response.text()).not.toContain('event: problem');
  expect(log.filter(({ level }) => level !== 'info')).toEqual([]);
});

describe('a stream', () => {
  async function open(source) {
    const logger = recordingLogger();
    const streams = new Streams(1, logger);
    const response = await new Hono().get('/', (c) => streams.respond(c, source)).request('/');
    return { response, streams, log: logger.lines };
  }

  function fakeHeartbeats() {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => vi.useRealTimers());
  }

  test('takes no more from its source than the client reads, and lets go of it afterwards', async () => {
    fakeHeartbeats();
    let taken = 0;
    let released = false;
    const { response, streams } = await open(async function* () {
      try {
        while (taken < 10_000) yield { data: ++taken };
      } finally {
        released = true;
      }
    });
    const reader = response.body.getReader();
    await setImmediate();
    vi.advanceTimersByTime(3_600_000);
    let text = '';
    for (let count = 0; count < 4; count++) text += Buffer.from((await reader.read()).value).toString();
    await setImmediate();
    expect(text).toBe(':\n\ndata: 1\n\ndata: 2\n\ndata: 3\n\n');
    expect(taken).toBe(5);

    await reader.cancel();
    await setImmediate();
    expect([released, streams.size, vi.getTimerCount()]).toEqual([true, 0, 0]);
  });

  test('sends heartbeats while nothing happens', async () => {
    fakeHeartbeats();
    const { response } = await open(async function* () {
      yield await new Promise(() => {});
    });
    const reader = response.body.getReader();
    await reader.read();
    vi.advanceTimersByTime(15_000);
    expect(Buffer.from((await reader.read()).value).toString()).toBe(':\n\n');
  });

  test('ends with a problem when its source fails, and only the log has the cause', async () => {
    const { response, streams, log } = await open(async function* () {
      yield { data: 1 };
      throw new Error('The disk at /srv/data is on fire');
    });
    const frames = await readFrames(response);
    expect(frames).toMatchObject([{ data: 1 }, { event: 'problem', data: { code: 'internal' } }]);
    expect(JSON.stringify(frames)).not.toContain('fire');
    expect([log[0].error, streams.size]).toEqual([expect.stringContaining('fire'), 0]);
  });
});
