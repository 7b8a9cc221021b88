import { expect, test } from 'vitest';
import { PAGE_BYTES } from '../../actors/stores/store.ts';
import { ann, bob, cat, connectors, itemsOf, LONG_MS, mail, type NewStore, step } from './support.ts';

const lease = { worker: 'a', ms: LONG_MS };

/** What every store must do with mail. */
export function inboxContract(newStore: NewStore) {
  const { connect, twoConnections } = connectors(newStore);

  test('keeps messages in the order of their arrival, each id once, and leaves the version alone', async () => {
    const [sender, reader] = await twoConnections();
    await sender.commit(step(ann, 1));
    const odd = mail('a b:返', JSON.stringify('\0 \ud800 ]] \\ / 🧾'));
    await sender.post(ann.id, mail('z'), 9);
    await sender.commit(
      step(bob, 1, { sent: [odd, mail('z', 'again')].map((each) => ({ ...each, to: ann })) }),
    );
    await sender.post(ann.id, mail('m', ''), 9);
    expect(await sender.post(ann.id, mail('z', 'again'), 9)).toBe('posted');
    expect(await reader.inbox(ann.id)).toEqual([mail('z'), odd, mail('m', '')]);
    expect(await reader.session(ann.id)).toMatchObject({ version: 1, hasMail: true });
  });

  test('admits exactly as many racing posts as there is room for, and any that a commit sends', async () => {
    const stores = await twoConnections();
    const [store] = stores;
    await store.commit(step(ann, 1));
    const verdicts = await Promise.all(
      Array.from({ length: 20 }, (_, at) => stores[at % 2]!.post(ann.id, mail(`m${at}`), 3)),
    );
    expect(verdicts.toSorted()).toEqual([...Array(17).fill('full'), ...Array(3).fill('posted')]);
    expect(await store.post(ann.id, mail(`m${verdicts.indexOf('posted')}`), 3)).toBe('posted');
    await store.commit(step(bob, 1, { sent: [{ ...mail('sent'), to: ann }] }));
    expect(await store.inbox(ann.id)).toHaveLength(4);
    expect(await store.post(ann.id, mail('unbounded'), Infinity)).toBe('posted');
  });

  test('drops a message for a session that does not exist', async () => {
    const store = await connect();
    expect(await store.post(ann.id, mail('posted'), 9)).toBe('missing');
    expect(await store.commit(step(bob, 1, { sent: [{ ...mail('sent'), to: ann }] }))).toBe('committed');
    expect([await store.session(ann.id), await store.due('shop', 0, 9)]).toEqual([undefined, { ids: [] }]);
    await store.commit(step(ann, 1));
    expect(await store.inbox(ann.id)).toEqual([]);
  });

  test('refuses a commit that takes no mail while some waits, even from the holder', async () => {
    const store = await connect();
    await store.commit(step(ann, 1, { lease }));
    for (const id of ['one', 'two', 'three']) await store.post(ann.id, mail(id), 9);
    expect(await store.renew(ann, 'a', LONG_MS)).toEqual({ version: 1, hasMail: true });
    expect([await store.commit(step(ann, 2, { lease })), await store.commit(step(ann, 2))]).toEqual([
      'stale',
      'stale',
    ]);
    expect(await store.commit(step(ann, 9, { lease, taken: ['one'] }))).toBe('stale');

    expect(await store.commit(step(ann, 2, { lease, taken: ['two'] }))).toBe('committed');
    expect(await store.inbox(ann.id)).toEqual([mail('one'), mail('three')]);
    await store.commit(step(ann, 3, { lease, taken: ['one', 'three'] }));
    expect(await store.renew(ann, 'a', LONG_MS)).toEqual({ version: 3, hasMail: false });
    expect(await store.commit(step(ann, 4, { lease }))).toBe('committed');
  });

  test('refuses a commit that takes a message which is not there, as after a failover', async () => {
    const store = await connect();
    await store.commit(step(ann, 1, { lease }));
    expect(await store.commit(step(ann, 2, { lease, taken: ['lost'] }))).toBe('stale');
    await store.post(ann.id, mail('kept'), 9);
    expect(await store.commit(step(ann, 2, { lease, taken: ['kept', 'lost'] }))).toBe('stale');
    expect(await store.inbox(ann.id)).toEqual([mail('kept')]);
  });

  test('delivers what a commit sends to its own session after what it takes', async () => {
    const store = await connect();
    await store.commit(step(ann, 1, { sent: [{ ...mail('m', 'first'), to: ann }] }));
    await store.commit(step(ann, 2, { taken: ['m'], sent: [{ ...mail('m', 'second'), to: ann }] }));
    expect(await store.inbox(ann.id)).toEqual([mail('m', 'second')]);
    expect(await store.due('shop', 0, 9)).toEqual({ ids: ['ann'] });
  });

  test('lists a session with mail as due while nobody holds it, and never as idle', async () => {
    const store = await connect();
    const lists = async () => [await store.due('shop', 10, 9), await store.idle('shop', 10, 1)];
    await store.commit(step(ann, 1, { dueAt: 99, idleSince: 1 }));
    await store.commit(step(bob, 1, { idleSince: 2 }));
    for (const id of ['one', 'two', 'three']) await store.post(ann.id, mail(id), 9);
    expect(await lists()).toEqual([{ ids: ['ann'], nextAt: 99 }, ['bob']]);
    expect(await store.due('desk', 10, 9)).toEqual({ ids: [] });

    await store.commit(step(ann, 2, { lease, taken: ['one'] }));
    expect(await lists()).toEqual([{ ids: [] }, ['bob']]);
    await store.commit(step(ann, 3, { lease: { ...lease, ms: 0 }, taken: ['two'], dueAt: 5, idleSince: 1 }));
    expect(await lists()).toEqual([{ ids: ['ann'] }, ['bob']]);
    await store.commit(step(ann, 4, { taken: ['three'], idleSince: 1 }));
    expect(await lists()).toEqual([{ ids: [] }, ['ann']]);
  });

  test('lets neither held sessions nor a backlog of deadlines hide a session with mail', async () => {
    const store = await connect();
    for (const at of [1, 2, 3]) {
      await store.commit(step({ ...bob, id: `late ${at}` }, 1, { dueAt: at }));
      await store.commit(step({ ...bob, id: `held ${at}` }, 1, { lease }));
      await store.post(`held ${at}`, mail('m'), 9);
    }
    await store.commit(step(ann, 1));
    await store.post(ann.id, mail('m'), 9);
    expect(await store.due('shop', 10, 2)).toEqual({ ids: ['ann', 'late 1'] });
  });

  test('opens a session at version 0, which is due but unlisted until its first commit', async () => {
    const store = await connect();
    const listed = async () => itemsOf(await store.sessions({ agent: 'desk', tenant: 'acme', limit: 9 }));
    const opening = (id: string) => ({ ...mail(id), to: cat, opens: true });
    await store.commit(step(ann, 1, { sent: [opening('one'), opening('two')] }));
    expect(await store.session(cat.id)).toEqual({
      ...cat,
      version: 0,
      profile: '',
      snapshot: '',
      hasMail: true,
    });
    expect([await listed(), await store.due('desk', 0, 9)]).toEqual([[], { ids: ['cat'] }]);
    expect(await store.journal(cat.id, 0, 9)).toEqual({ chunks: [], isEnd: true });

    expect(await store.commit(step(cat, 1))).toBe('stale');
    expect(await store.commit(step(cat, 1, { expectedSnapshot: '', taken: ['one', 'two'] }))).toBe(
      'committed',
    );
    await store.commit(step(ann, 2, { sent: [opening('three')] }));
    expect(await listed()).toMatchObject([{ ...cat, version: 1, profile: 'profile', hasMail: true }]);
  });

  test('does not bring back a session that was deleted at version 0', async () => {
    const store = await connect();
    await store.commit(step(ann, 1, { sent: [{ ...mail('m'), to: cat, opens: true }] }));
    expect(await store.delete(cat, 0)).toBe(true);
    expect(await store.commit(step(cat, 1, { taken: ['m'] }))).toBe('stale');
    expect([await store.session(cat.id), await store.due('desk', 0, 9)]).toEqual([undefined, { ids: [] }]);
  });

  test('ends a page of the inbox with the message that fills it', async () => {
    const store = await connect();
    const page = async () => (await store.inbox(ann.id)).map(({ id }) => id);
    await store.commit(step(ann, 1));
    for (const [id, size] of Object.entries({ huge: 2, a: 0.75, b: 0.75, c: 0 })) {
      await store.post(ann.id, mail(id, 'é'.repeat((size * PAGE_BYTES) / 2)), 9);
    }
    expect(await page()).toEqual(['huge']);
    await store.commit(step(ann, 2, { taken: ['huge'] }));
    expect(await page()).toEqual(['a', 'b']);
  });
}
