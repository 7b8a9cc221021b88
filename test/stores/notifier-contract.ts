import { expect, test } from 'vitest';
import { topic } from '../../actors/stores/topics.ts';
import { ann, bob, connectors, LONG_MS, mail, type NewStore, step } from './support.ts';

/** What every store's notifier must do while nothing fails. */
export function notifierContract(newStore: NewStore) {
  const { connect, twoConnections } = connectors(newStore);

  test.for(['post', 'commit'])(
    "signals the lease's holder, on another connection, of mail by %s",
    async (way) => {
      const [sender, holder] = await twoConnections();
      await holder.commit(step(ann, 1, { lease: { worker: 'a', ms: LONG_MS } }));
      let hasMail = false;
      await holder.notifier.subscribe(topic.worker('a'), (id = ann.id) => {
        holder.session(id).then(
          (found) => (hasMail ||= found!.hasMail),
          () => {},
        );
      });
      if (way === 'post') await sender.post(ann.id, mail('m'), 9);
      else await sender.commit(step(bob, 1, { sent: [{ ...mail('m'), to: ann }] }));
      await expect.poll(() => hasMail).toBe(true);
    },
  );

  test('publishes nothing for a stale commit', async () => {
    const store = await connect();
    const heard: string[] = [];
    await store.notifier.subscribe('news', (id) => id && heard.push(id));
    await store.commit(step(ann, 2, { signals: ['news'] }));
    await store.commit(step(bob, 1, { signals: ['news'] }));
    await expect.poll(() => heard).toEqual(['bob']);
  });

  test('carries a message to the listeners of its topic, until they stop', async () => {
    const store = await connect();
    const heard: string[] = [];
    const listener = (name: string) => (message?: string) => {
      if (message) heard.push(`${name} ${message}`);
    };
    const stop = await store.notifier.subscribe('news', listener('brief'));
    await store.notifier.subscribe('news', listener('patient'));
    store.notifier.publish('other', 'stray');
    store.notifier.publish('news', 'one');
    await expect.poll(() => heard).toEqual(['brief one', 'patient one']);
    stop();
    await store.commit(step(ann, 1, { signals: ['news'] }));
    await expect.poll(() => heard.slice(2)).toEqual(['patient ann']);
  });

  test("signals another connection's commit", async () => {
    const [writer, reader] = await twoConnections();
    let seen: number | undefined;
    await reader.notifier.subscribe(
      'news',
      () =>
        void reader.session(ann.id).then(
          (found) => (seen = found?.version),
          () => {},
        ),
    );
    for (const version of [1, 2]) {
      await writer.commit(step(ann, version, { signals: ['news'], lease: { worker: 'a', ms: LONG_MS } }));
      await expect.poll(() => seen).toBe(version);
    }
  });

  test('passes a reminder to a worker of that agent', async () => {
    const store = await connect();
    const woken = Promise.withResolvers<string | undefined>();
    store.notifier.onReminder(['shop'], async (id) => woken.resolve(id));
    store.notifier.remind(ann, 0);
    // A reminder may leave the worker to look up which session it is.
    expect([ann.id, undefined]).toContain(await woken.promise);
  });
}
