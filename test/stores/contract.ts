import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { type Commit, type Connection, PAGE_BYTES, type Positioned } from '../../actors/stores/store.ts';
import {
  ann,
  bob,
  cat,
  connectors,
  DAY,
  everything,
  itemsOf,
  LONG_MS,
  mail,
  type NewStore,
  run,
  step,
} from './support.ts';

/** All that can be read of Ann's session and her agent. */
async function readAll(store: Connection) {
  const limit = 100;
  return {
    session: await store.session(ann.id),
    journal: (await store.journal(ann.id, 0, limit)).chunks,
    inbox: await store.inbox(ann.id),
    blob: await store.blob(ann.id, 'blob'),
    tagged: await store.runs({ limit, tag: 'tag' }),
    sessions: await store.sessions({ limit }),
    runs: await store.runs({ limit }),
    running: await store.runs({ limit, status: 'running' }),
    requests: await store.requests({ limit }),
    feed: await store.feed({ limit }),
    due: await store.due('shop', 10, limit),
    idle: await store.idle('shop', 10, limit),
  };
}

/** What every store must do. */
export function storeContract(newStore: NewStore) {
  const { connect, twoConnections } = connectors(newStore);

  test('finds nothing in an empty store, whatever another holds', async () => {
    await (await connect()).commit(step(ann, 1, everything('r1')));
    const store = await connect();
    expect(await readAll(store)).toEqual({
      journal: [],
      inbox: [],
      tagged: [],
      sessions: [],
      runs: [],
      running: [],
      requests: [],
      feed: [],
      due: { ids: [] },
      idle: [],
    });
    expect([await store.run('r1'), await store.feedEnd(), await store.settings('shop')]).toEqual([
      undefined,
      0,
      '',
    ]);
    expect(await store.spent(ann, DAY)).toEqual({});
  });

  test('gives another connection every document as it was written', async () => {
    const [writer, reader] = await twoConnections();
    const text = JSON.stringify({
      odd: `'); DROP TABLE runs; -- \0 \ud800 ]] \\ / 返金 🧾`,
      long: 'x'.repeat(200_000),
    });
    const key = { id: `a b:{c}'"%*返`, agent: 'my shop', tenant: 'x:tenant:y' };
    const runId = 'run with spaces';
    await writer.commit(
      step(key, 1, {
        snapshot: text,
        profile: text,
        chunk: text,
        runs: [{ ...run(runId), row: text }],
        lines: [{ runId, position: 0, line: text }],
        opened: [{ id: 'q', runId, request: text }],
        feed: [text],
        sync: true,
      }),
    );
    const page = { tenant: key.tenant, limit: 5 };
    expect(await reader.session(key.id)).toEqual({
      ...key,
      version: 1,
      profile: text,
      snapshot: text,
      hasMail: false,
    });
    expect((await reader.journal(key.id, 0, 5)).chunks).toEqual([text]);
    expect(await reader.run(runId)).toEqual({ row: text, lines: [text], requests: [text] });
    expect(itemsOf(await reader.requests(page))).toEqual([text]);
    expect(itemsOf(await reader.feed(page))).toEqual([text]);
  });

  test('lets one of twenty racing commits win', async () => {
    const stores = await twoConnections();
    for (const version of [1, 2]) {
      const verdicts = await Promise.all(
        Array.from({ length: 20 }, (_, at) =>
          stores[at % 2]!.commit(step(ann, version, { chunk: `by ${at}` })),
        ),
      );
      expect(verdicts.filter((verdict) => verdict === 'committed')).toHaveLength(1);
      expect((await stores[0].journal(ann.id, version - 1, 99)).chunks).toEqual([
        `by ${verdicts.indexOf('committed')}`,
      ]);
    }
  });

  test.for<[string, Partial<Commit>]>([
    ['an old version', { expectedVersion: 0 }],
    ['a version to come', { expectedVersion: 7, version: 8 }],
    ["another worker's lease", { lease: { worker: 'other', ms: LONG_MS } }],
    ["a release of another worker's lease", { lease: { worker: 'other', ms: 0 } }],
    ['settings that have changed', { settings: { shop: '' } }],
    ['one of several settings that has changed', { settings: { shop: 'new', desk: 'old' } }],
    ['a run id that is taken', { runs: [run('r2'), run('r1')] }],
    [
      'one counter past its cap',
      { spendings: [{ day: DAY, amounts: { usd: 1, actions: 1 }, caps: { usd: 9, actions: 1 } }] },
    ],
  ])('stores no part of a commit with %s', async ([, fault]) => {
    const store = await connect();
    await store.commit(step(ann, 1, { ...everything('r1'), lease: { worker: 'holder', ms: LONG_MS } }));
    await store.setSettings('shop', '', 'new');
    const before = await readAll(store);
    expect(
      await store.commit(step(ann, 2, { ...everything('r2'), sent: [{ ...mail('m'), to: ann }], ...fault })),
    ).toBe('stale');
    expect(await readAll(store)).toEqual(before);
    expect(await store.spent(ann, DAY)).toEqual({ actions: 1 });
    expect(
      await store.commit(step(ann, 2, { ...everything('r2'), settings: { shop: 'new', desk: '' } })),
    ).toBe('committed');
  });

  test('reads the journal from the chunk that holds the next entry, and keeps the profile', async () => {
    const store = await connect();
    await store.commit(step(ann, 1));
    await store.commit(step(ann, 9, { expectedVersion: 1 }));
    await store.commit(step(ann, 10));
    expect((await store.journal(ann.id, 0, 2)).chunks).toEqual(['chunk 1', 'chunk 9']);
    expect((await store.journal(ann.id, 4, 9)).chunks).toEqual(['chunk 9', 'chunk 10']);
    expect((await store.journal(ann.id, 10, 9)).chunks).toEqual([]);
    expect(await store.session(ann.id)).toMatchObject({ profile: 'profile', snapshot: 'snapshot 10' });
  });

  test("keeps a lease through other processes' commits, and offers the session once it is released", async () => {
    const store = await connect();
    await store.commit(step(ann, 1, { lease: { worker: 'a', ms: LONG_MS }, dueAt: 5 }));
    await store.commit(step(ann, 2, { dueAt: 5 }));
    expect((await store.session(ann.id))?.lease).toEqual({ worker: 'a', expired: false });
    expect([await store.renew(ann, 'a', LONG_MS), await store.renew(ann, 'b', LONG_MS)]).toEqual([
      { version: 2, hasMail: false },
      undefined,
    ]);
    expect(await store.due('shop', 10, 9)).toEqual({ ids: [] });

    await store.commit(step(ann, 3, { lease: { worker: 'a', ms: 0 }, dueAt: 5 }));
    expect((await store.session(ann.id))?.lease).toBeUndefined();
    expect(await store.renew(ann, 'a', LONG_MS)).toBeUndefined();
    expect(await store.due('shop', 10, 9)).toEqual({ ids: ['ann'] });
  });

  test("stores a holder's next step whole, and fences it like any commit", async () => {
    const store = await connect();
    const lease = { worker: 'one', ms: LONG_MS };
    const moved = (row: string, status: 'running' | 'paused') => [{ ...run('r', status, false), row }];
    await store.commit(step(ann, 1, { lease: { ...lease, ms: 1 }, runs: [run('r')] }));

    expect(await store.commit(step(ann, 2, { lease, runs: moved('second', 'running') }))).toBe('committed');
    expect(await store.commit(step(ann, 3, { lease }))).toBe('committed');
    const stored = await readAll(store);
    expect(stored.session).toMatchObject({ version: 3, snapshot: 'snapshot 3', lease: { expired: false } });
    expect(stored.journal).toEqual(['chunk 1', 'chunk 2', 'chunk 3']);
    expect(itemsOf(stored.running)).toMatchObject([{ row: 'second' }]);

    const runs = moved('third', 'running');
    expect(await store.commit(step(ann, 3, { lease, runs }))).toBe('stale');
    expect(await store.commit(step(ann, 4, { lease: { ...lease, worker: 'two' }, runs }))).toBe('stale');
    expect(await readAll(store)).toEqual(stored);

    await store.commit(step(ann, 4, { lease, runs: moved('last', 'paused') }));
    expect(await store.runs({ limit: 9, status: 'running' })).toEqual([]);
    expect(itemsOf(await store.runs({ limit: 9, status: 'paused' }))).toMatchObject([{ row: 'last' }]);
  });

  test('refuses even the holder a commit on another snapshot of the same version', async () => {
    const store = await connect();
    const lease = { worker: 'a', ms: LONG_MS };
    await store.commit(step(ann, 1, { lease, snapshot: 'kept' }));
    expect(await store.commit(step(ann, 2, { lease, expectedSnapshot: 'lost' }))).toBe('stale');
    expect(await store.commit(step(ann, 2, { lease, expectedSnapshot: 'kept' }))).toBe('committed');
  });

  test("lets a lease run out by the store's clock, and then fences its holder off", async () => {
    const store = await connect();
    await store.commit(step(ann, 1, { lease: { worker: 'a', ms: 1 } }));
    await expect.poll(() => store.due('shop', 0, 9)).toEqual({ ids: ['ann'] });
    expect((await store.session(ann.id))?.lease).toEqual({ worker: 'a', expired: true });
    await store.renew(ann, 'a', LONG_MS);
    expect(await store.due('shop', 0, 9)).toEqual({ ids: [] });

    await store.renew(ann, 'a', 1);
    await expect
      .poll(() => store.commit(step(ann, 2, { lease: { worker: 'b', ms: LONG_MS } })))
      .toBe('committed');
    expect(await store.renew(ann, 'a', LONG_MS)).toBeUndefined();
    expect(await store.commit(step(ann, 3, { lease: { worker: 'a', ms: LONG_MS } }))).toBe('stale');
  });

  test("lists an agent's due and idle sessions, earliest first, until a commit clears them", async () => {
    const store = await connect();
    const at = Date.parse(DAY);
    await store.commit(step(ann, 1, { dueAt: at + 1, idleSince: at + 1 }));
    await store.commit(step(bob, 1, { dueAt: at, idleSince: at }));
    await store.commit(step(cat, 1, { dueAt: 1, idleSince: 1 }));
    expect(await store.due('shop', at, 9)).toEqual({ ids: ['bob'], nextAt: at + 1 });
    expect(await store.due('shop', at + 1, 9)).toEqual({ ids: ['bob', 'ann'] });
    expect(await store.due('shop', at + 1, 1)).toEqual({ ids: ['bob'] });
    expect([await store.idle('shop', at, 9), await store.idle('shop', at + 1, 9)]).toEqual([
      ['bob'],
      ['bob', 'ann'],
    ]);

    await store.commit(step(bob, 2));
    expect([await store.due('shop', at + 1, 9), await store.idle('shop', at + 1, 9)]).toEqual([
      { ids: ['ann'] },
      ['ann'],
    ]);
  });

  test('lets tenants take turns, each with its begun work before its new', async () => {
    const store = await connect();
    const of = (id: string) => ({ id, agent: 'shop', tenant: id[0] });
    for (const id of ['a1', 'a2', 'a3', 'b1'])
      await store.commit(step(of(id), 1, { dueAt: 1, isNewWork: true }));
    await store.commit(step(of('a0'), 1, { dueAt: 5 }));
    await store.commit(step(of('c1'), 1, { dueAt: 6 }));
    const due = async (limit: number, ...skipped: string[]) =>
      (await store.due('shop', 10, limit, new Set(skipped))).ids;

    expect(await due(9)).toEqual(['a0', 'b1', 'c1', 'a1', 'a2', 'a3']);
    expect(await due(2, 'a0', 'b1')).toEqual(['a1', 'c1']);
    await store.commit(step(of('a0'), 2, { lease: { worker: 'w', ms: LONG_MS } }));
    expect(await due(9)).toEqual(['b1', 'c1', 'a1', 'a2', 'a3']);
    await store.delete(of('b1'), 1);
    expect(await due(1)).toEqual(['c1']);
  });

  test("keeps a worker's announcement until it is replaced, withdrawn or out of time", async () => {
    const store = await connect();
    await store.announce('a', 'old', LONG_MS);
    await store.announce('a', 'of a', LONG_MS);
    await store.announce('b', 'of b', 1);
    await expect.poll(() => store.announcements()).toEqual(['of a']);
    await store.announce('a', '', 0);
    expect(await store.announcements()).toEqual([]);
  });

  test('never lists a session as idle once its holder has given it a run', async () => {
    const store = await connect();
    const lease = { worker: 'a', ms: LONG_MS };
    await store.commit(step(ann, 1, { lease }));
    await store.commit(step(ann, 2, { idleSince: 5 }));
    await store.commit(step(ann, 3, { lease }));
    expect(await store.idle('shop', 10, 9)).toEqual([]);
  });

  test('filters runs and sessions, newest first, and pages them with no gap', async () => {
    const store = await connect();
    await store.commit(step(ann, 1, { runs: [run('a1'), run('a2', 'queued')] }));
    await store.commit(step(bob, 1, { runs: [run('b1', 'waiting')] }));
    await store.commit(step(cat, 1, { runs: [run('c1'), run('c2', 'queued'), run('c3', 'queued')] }));
    await store.commit(step(ann, 2, { runs: [run('a1', 'waiting', false)] }));

    async function oneByOne(filter: object, cursor?: number): Promise<string[]> {
      const [found] = await store.runs({ ...filter, cursor, limit: 1 });
      return found ? [found.item.row, ...(await oneByOne(filter, found.position))] : [];
    }
    expect(await oneByOne({})).toEqual(['c3', 'c2', 'c1', 'b1', 'a2', 'a1']);
    expect(await oneByOne({ status: 'waiting' })).toEqual(['b1', 'a1']);
    expect(await oneByOne({ status: 'running' })).toEqual(['c1']);
    expect(await oneByOne({ agent: 'shop' })).toEqual(['b1', 'a2', 'a1']);
    expect(await oneByOne({ agent: 'shop', tenant: 'acme' })).toEqual(['a2', 'a1']);
    expect(await oneByOne({ sessionId: 'cat', status: 'queued' })).toEqual(['c3', 'c2']);
    expect(await oneByOne({ sessionId: 'bob', tenant: 'acme' })).toEqual([]);

    const sessions = async (filter: object) =>
      itemsOf(await store.sessions({ limit: 9, ...filter })).map(({ id }) => id);
    expect(await sessions({})).toEqual(['cat', 'bob', 'ann']);
    expect(await sessions({ tenant: 'acme' })).toEqual(['cat', 'ann']);
    expect(await sessions({ agent: 'shop', limit: 1 })).toEqual(['bob']);
  });

  test("keeps a run's receipt by position, and its open requests by age", async () => {
    const store = await connect();
    const line = (position: number, text: string) => ({ runId: 'r', position, line: text });
    const request = (id: string) => ({ id, runId: 'r', request: id });
    await store.commit(
      step(ann, 1, {
        runs: [run('r')],
        lines: [line(10, 'ten'), line(2, 'old')],
        opened: ['z', 'y', 'x'].map(request),
      }),
    );
    await store.commit(step(bob, 1, everything('b')));
    await store.commit(
      step(ann, 2, {
        lines: [line(2, 'two')],
        opened: [request('brief')],
        closed: ['y', 'brief'].map(request),
      }),
    );
    expect(await store.run('r')).toEqual({ row: 'r', lines: ['two', 'ten'], requests: ['z', 'x'] });
    const [first] = await store.requests({ limit: 1 });
    expect(itemsOf(await store.requests({ cursor: first?.position, limit: 9 }))).toEqual([
      'x',
      'request of b',
    ]);
    expect(itemsOf(await store.requests({ tenant: 'acme', limit: 9 }))).toEqual(['z', 'x']);

    const counts = () => Promise.all([undefined, 'acme', 'none'].map((each) => store.requestCount(each)));
    await store.commit(step(ann, 3, { opened: [request('z')] }));
    expect(await counts()).toEqual([3, 2, 0]);
    await store.delete(ann, 3);
    expect(await counts()).toEqual([1, 0, 0]);
  });

  test('resumes the feed from any position, and never uses one twice', async () => {
    const store = await connect();
    await store.commit(step(ann, 1, { feed: ['a1', 'a2'] }));
    await store.commit(step(bob, 1, { feed: ['b1'] }));
    const [first] = await store.feed({ limit: 1 });
    expect(itemsOf(await store.feed({ cursor: first?.position, limit: 9 }))).toEqual(['a2', 'b1']);
    expect(itemsOf(await store.feed({ tenant: 'acme', limit: 9 }))).toEqual(['a1', 'a2']);

    const cursor = await store.feedEnd();
    await store.delete(bob, 1);
    await store.commit(step(ann, 2, { feed: ['a3'] }));
    expect(itemsOf(await store.feed({ cursor, limit: 9 }))).toEqual(['a3']);
  });

  test('admits exactly as many racing reservations as the cap, for each agent, tenant and day', async () => {
    const stores = await twoConnections();
    const spendings = [{ day: DAY, amounts: { actions: 1 }, caps: { actions: 7 } }];
    const verdicts = await Promise.all(
      Array.from({ length: 40 }, (_, at) =>
        stores[at % 2]!.commit(step({ ...ann, id: `s${at}` }, 1, { spendings })),
      ),
    );
    expect(verdicts.filter((verdict) => verdict === 'committed')).toHaveLength(7);
    const [store] = stores;
    const spent = [
      store.spent(ann, DAY),
      store.spent(bob, DAY),
      store.spent(cat, DAY),
      store.spent(ann, '2030-06-02'),
    ];
    expect(await Promise.all(spent)).toEqual([{ actions: 7 }, {}, {}, {}]);
  });

  test("ranks the tenants of an agent's day by their actions", async () => {
    const store = await connect();
    for (const [tenant, actions] of [
      ['a', 1],
      ['b', 9],
      ['c', 5],
      [undefined, 20],
    ] as const) {
      const spendings = [{ day: DAY, amounts: { actions } }];
      await store.commit(step({ ...ann, id: `s${actions}`, tenant }, 1, { spendings }));
    }
    expect(await store.spenders(ann.agent, DAY, 2)).toEqual(['b', 'c']);
    expect(await store.spenders(ann.agent, '2030-06-02', 2)).toEqual([]);
  });

  test('counts large amounts exactly, and releases even above a cap, but never below zero', async () => {
    const store = await connect();
    const large = 8_999_999_999_999_999;
    const spend = (version: number, usd: number, cap: number) =>
      store.commit(step(ann, version, { spendings: [{ day: DAY, amounts: { usd }, caps: { usd: cap } }] }));
    expect([await spend(1, large, large), await spend(2, 1, large)]).toEqual(['committed', 'stale']);
    await spend(2, -2, 0);
    expect(await store.spent(ann, DAY)).toEqual({ usd: large - 2 });
    await spend(3, -large, 0);
    expect(await store.spent(ann, DAY)).toEqual({ usd: 0 });
  });

  test('changes settings only from the value that was read', async () => {
    const [one, two] = await twoConnections();
    expect([await one.setSettings('shop', '', 'first'), await two.setSettings('shop', '', 'second')]).toEqual(
      [true, false],
    );
    expect([await two.settings('shop'), await two.settings('desk')]).toEqual(['first', '']);
  });

  test('deletes a session only at its version, keeps what it spent, and frees its ids', async () => {
    const store = await connect();
    await store.commit(step(bob, 1, everything('b')));
    const before = await readAll(store);
    await store.commit(step(ann, 1, everything('a')));
    await store.post(ann.id, mail('m'), 9);
    expect([await store.delete(ann, 2), await store.delete(ann, 1), await store.delete(ann, 1)]).toEqual([
      false,
      true,
      false,
    ]);
    expect(await readAll(store)).toEqual(before);
    expect(await store.spent(ann, DAY)).toEqual({ actions: 1 });
    expect(await store.commit(step(ann, 2))).toBe('stale');
    expect(await store.commit(step(ann, 1, { runs: [run('a')] }))).toBe('committed');
    expect(await store.run('a')).toEqual({ row: 'a', lines: [], requests: [] });
    expect(await readAll(store)).toMatchObject({ inbox: [], blob: undefined, tagged: before.tagged });
  });

  test('passes the probe, which changes nothing', async () => {
    const store = await connect();
    await store.commit(step(ann, 1, everything('r')));
    const before = await readAll(store);
    await store.probe();
    expect(await readAll(store)).toEqual(before);
  });

  test('keeps blobs byte for byte, by session and key, and replaces a namesake', async () => {
    const [writer, reader] = await twoConnections();
    const everyByte = Uint8Array.from({ length: 70_000 }, (_, at) => at);
    const lease = { worker: 'a', ms: LONG_MS };
    const read = async (id: string, key: string) => (await reader.blob(id, key))?.join();
    const blobs = [
      { key: 'version', bytes: everyByte },
      { key: 'empty', bytes: new Uint8Array() },
    ];
    await writer.commit(step(ann, 1, { lease, blobs }));
    await writer.commit(step(bob, 1));
    expect(await read('ann', 'version')).toBe(everyByte.join());
    expect([await read('ann', 'empty'), await read('ann', 'other'), await read('bob', 'version')]).toEqual([
      '',
      undefined,
      undefined,
    ]);

    await writer.commit(
      step(ann, 2, { lease, blobs: [{ key: 'version', bytes: everyByte.subarray(3, 6) }] }),
    );
    expect([await read('ann', 'version'), await read('ann', 'empty')]).toEqual(['3,4,5', '']);
  });

  test.for([
    ['deflates well', (chars: number) => 'x'.repeat(chars)],
    [
      'deflates badly',
      (chars: number) => createHash('shake256', { outputLength: chars * 0.75 }).digest('base64'),
    ],
  ] as const)(
    'ends a page of the journal with the chunk that fills it, for text that %s',
    async ([, textOf]) => {
      const store = await connect();
      const sizes = [0.75, 0.75, 2, 0.25, 0.25];
      for (const [at, size] of sizes.entries()) {
        await store.commit(step(ann, at + 1, { chunk: textOf(size * PAGE_BYTES) }));
      }
      async function page(after: number, limit = 9) {
        const { chunks, isEnd } = await store.journal(ann.id, after, limit);
        return [chunks.map(({ length }) => length / PAGE_BYTES), isEnd];
      }
      expect(await page(0)).toEqual([[0.75, 0.75], false]);
      expect(await page(2)).toEqual([[2], false]);
      expect(await page(3, 1)).toEqual([[0.25], false]);
      expect(await page(3, 2)).toEqual([[0.25, 0.25], true]);
      expect(await page(5)).toEqual([[], true]);
      expect(await store.journal('nobody', 0, 9)).toEqual({ chunks: [], isEnd: true });
    },
  );

  test('finds runs by the tags that they began with', async () => {
    const store = await connect();
    const tagged = (id: string, ...tags: string[]) => ({ ...run(id), tags });
    await store.commit(step(ann, 1, { runs: [tagged('a1', 'red', 'red', 'a b:返'), tagged('a2', 'blue')] }));
    await store.commit(step(bob, 1, { runs: [tagged('b1', 'red'), run('b2')] }));
    await store.commit(step(cat, 1, { runs: [tagged('c1', 'red')] }));
    await store.commit(step(ann, 2, { runs: [{ ...run('a1', 'waiting', false), tags: ['blue'] }] }));
    const found = async (query: object) =>
      itemsOf(await store.runs({ limit: 9, ...query })).map(({ row }) => row);

    expect(await found({ tag: 'red' })).toEqual(['c1', 'b1', 'a1']);
    expect([
      await found({ tag: 'blue' }),
      await found({ tag: 'a b:返' }),
      await found({ tag: 'Red' }),
    ]).toEqual([['a2'], ['a1'], []]);
    expect(await found({ tag: 'red', tenant: 'acme' })).toEqual(['c1', 'a1']);
    expect(await found({ tag: 'red', agent: 'shop', status: 'running' })).toEqual(['b1']);
    expect(await found({ tag: 'red', sessionId: 'bob' })).toEqual(['b1']);
    const [newest] = await store.runs({ tag: 'red', limit: 1 });
    expect(await found({ tag: 'red', cursor: newest?.position })).toEqual(['b1', 'a1']);
  });

  test("draws on another agent's budget for the session's tenant, and adds up what shares a budget", async () => {
    const store = await connect();
    const one = (agent?: string) => ({ agent, day: DAY, amounts: { actions: 1 }, caps: { actions: 2 } });
    expect(await store.commit(step(ann, 1, { spendings: [one(), one('desk')] }))).toBe('committed');
    expect(await store.commit(step(ann, 2, { spendings: [one(), one('shop')] }))).toBe('stale');
    expect(await store.commit(step(cat, 1, { spendings: [one()] }))).toBe('committed');
    expect(await store.commit(step(ann, 2, { spendings: [one(), one('desk')] }))).toBe('stale');
    expect([await store.spent(ann, DAY), await store.spent(cat, DAY)]).toEqual([
      { actions: 1 },
      { actions: 2 },
    ]);
  });

  test('never shows an event of the feed behind one that was read, however commits race', async () => {
    const [one, two] = await twoConnections();
    const ids = Array.from({ length: 30 }, (_, at) => `s${at}`);
    const writing = ids.map(async (id, at) => {
      for (const version of [1, 2]) {
        const feed = [`${id} ${version}a`, `${id} ${version}b`];
        await (at % 2 ? one : two).commit(step({ ...ann, id }, version, { feed }));
      }
    });
    const followed: Positioned<string>[] = [];
    const follow = async () => {
      const page = await two.feed({ cursor: followed.at(-1)?.position, limit: 7 });
      followed.push(...page);
      return page.length;
    };
    while (followed.length < ids.length) await follow();
    await Promise.all(writing);
    while (await follow());

    expect(followed).toEqual(await one.feed({ limit: 999 }));
    expect(followed).toEqual(await one.feed({ tenant: 'acme', limit: 999 }));
    expect(await one.feedEnd()).toBe(followed.at(-1)?.position);
    for (const id of ids) {
      const own = itemsOf(followed).filter((event) => event.startsWith(`${id} `));
      expect(own).toEqual(['1a', '1b', '2a', '2b'].map((name) => `${id} ${name}`));
    }
  });
}
