import { expect, test } from 'vitest';
import { realEnvironment } from '../../actors/environment.ts';
import { patched } from '../scenarios/fixtures/wrappers.ts';
import { eachStore } from '../support/stores.ts';
import { lookup, reflect, refund, together } from './replies.ts';
import { held, startShop, times } from './support.ts';

/** Reads the stored events of a stream, and closes it after `count`. */
async function take(stream, count) {
  const events = [];
  for await (const event of stream) if (event.id !== undefined && events.push(event) === count) break;
  return events;
}

eachStore('events', (newStore) => {
  test('tell the whole run in order, with nothing internal', async () => {
    const shop = await startShop([refund(), reflect('Refunded.')], {}, { store: newStore() });
    const events = await shop.events(await shop.reply(await shop.run()));
    expect(events.map(({ type }) => type)).toEqual([
      'run.started',
      'message',
      'call.decided',
      'request.opened',
      'request.closed',
      'call.decided',
      'call.started',
      'call.ended',
      'reflect',
      'message',
      'run.ended',
    ]);
    expect(events.filter((event) => 'own' in event)).toEqual([]);
    expect(await take(shop.runtime.events(events[0].runId, { after: events.at(-1).id }), 1)).toEqual([]);
  });

  test('1,000 in one millisecond have no gap or repeat, wherever the reader reconnects', async () => {
    const frozenAt = Date.now();
    const clock = { ...realEnvironment, now: () => frozenAt };
    const batches = times(6, (step) => together(...times(56, (order) => lookup(`${step}.${order}`))));
    const last = held('All paid.');
    const shop = await startShop([...batches, last], {}, { store: newStore(), clock });
    const servers = [shop.runtime, await shop.open({ concurrency: 0 })];
    const run = await shop.start();

    const read = [];
    for (let connection = 0; read.at(-1)?.type !== 'run.ended'; connection++) {
      if (read.length > 900) last.release();
      read.push(...(await take(servers[connection % 2].events(run.id, { after: read.at(-1)?.id }), 37)));
    }
    expect(read.length).toBeGreaterThan(1000);
    expect(new Set(read.map(({ at }) => at)).size).toBe(1);
    expect(read).toEqual(await shop.events(run));
    expect(read.at(-1)).toMatchObject({ status: 'completed', output: 'All paid.' });
  });

  test('a reader who joins in the middle of a reply gets the text so far, and an abort cancels nothing', async () => {
    const shop = await startShop([{ text: 'So far', hang: true }], {}, { store: newStore() });
    const { id } = await shop.start();
    for (const _reader of ['early', 'late']) {
      const reading = new AbortController();
      let text = '';
      for await (const event of shop.runtime.events(id, { signal: reading.signal })) {
        if (event.type === 'text.delta') text += event.text;
        if (text.length >= 'So far'.length) reading.abort();
      }
      expect(text).toBe('So far');
    }
    expect((await shop.runtime.get(id)).status).toBe('running');
  });

  test('a reader who has the text so far is not given again the pieces that were still on their way', async () => {
    const delayed: { text: string }[] = [];
    let deliver;
    const store = patched(newStore().open(), (connection) => {
      const publish = connection.notifier.publish.bind(connection.notifier);
      connection.notifier.publish = (topic, message) => {
        if (!topic.startsWith('deltas:')) return publish(topic, message);
        delayed.push(JSON.parse(message));
        deliver = (piece) => publish(topic, JSON.stringify(piece));
      };
    });
    const shop = await startShop([{ text: 'So far', hang: true }], {}, { store: { open: () => store } });
    const { id } = await shop.start();
    await expect.poll(() => delayed.map(({ text }) => text).join('')).toBe('So far');
    const pieces = [...delayed, { ...delayed.at(-1), text: '.', offset: 'So far'.length }];

    let text = '';
    for await (const event of shop.runtime.events(id)) {
      for (const piece of pieces.splice(0)) deliver(piece);
      if (event.type === 'text.delta') text += event.text;
      if (text.endsWith('.')) break;
    }
    expect(text).toBe('So far.');
  });

  test("the feed resumes after any event, in another runtime, and keeps to a tenant's runs", async () => {
    const shop = await startShop(['Hi.', refund(), reflect('Refunded.')], {}, { store: newStore() });
    await shop.run('Hello', { tenant: 'a' });
    const run = await shop.run('Refund', { tenant: 'b' });
    const early = await take(shop.runtime.feed(), 4);
    await shop.restart();
    const later = take(shop.runtime.feed({ after: early.at(-1).id }), 2);
    await shop.reply(run);
    const all = [...early, ...(await later)];
    expect(all.map(({ type }) => type)).toEqual([
      'run.started',
      'run.ended',
      'run.started',
      'request.opened',
      'request.closed',
      'run.ended',
    ]);
    expect(await take(shop.runtime.feed({ tenant: 'b' }), 4)).toEqual(all.slice(2));
  });
});
