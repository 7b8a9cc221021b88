import { asTool } from 'detent';
import { expect, test } from 'vitest';
import { agentWith, open, tool } from '../kernel/support.ts';
import { withRedis, withSqlite } from '../scenarios/fixtures/tamper.ts';
import { eachStore } from '../support/stores.ts';

/** Calls the tool that the input's first word names, with the rest as its argument. */
function obedient(name = 'clerk', more = []) {
  const script = ({ prompt, turn }) => {
    const [first, ...rest] = prompt[1].content[0].text.split(' ');
    return turn === 0 && first !== 'chat'
      ? { calls: [{ tool: first, input: { task: rest.join(' ') } }] }
      : 'Done.';
  };
  return agentWith(script, {
    name,
    tools: [...['refund', 'email'].map((each) => tool(each, () => {}, { tier: 'high' })), ...more],
  });
}

/** The tables, or the keys, in which the store holds any of these words. */
async function placesOf(store, words: string[]) {
  const mentions = (value) => words.some((word) => JSON.stringify(value).includes(word));
  if (!store.namespace) {
    return withSqlite(store, (db) =>
      db
        .prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")
        .all()
        .flatMap(({ name }) => {
          const rows = db.prepare(`SELECT * FROM ${String(name)}`).all();
          const isOfASession = rows.some((row) => 'session' in row);
          return isOfASession || mentions(rows) ? name : [];
        }),
    );
  }
  const READS = {
    string: ['GET'],
    hash: ['HGETALL'],
    list: ['LRANGE', 0, -1],
    zset: ['ZRANGE', 0, -1],
    stream: ['XRANGE', '-', '+'],
  };
  return withRedis(store, async (redis, prefix) => {
    const places = [];
    for (const key of await redis.keys(`${prefix}*`)) {
      const [command, ...range] = READS[await redis.type(key)];
      if (mentions([key, await redis.call(command, key, ...range)])) places.push(key.slice(prefix.length));
    }
    return places;
  });
}

eachStore('finding and erasing', (newStore) => {
  test('requests are searched by tool, arguments and labels, with the true count on every page', async () => {
    const runtime = await open(newStore(), [obedient(), obedient('other')]);
    for (let n = 0; n < 12; n++) {
      const options = { tenant: n < 9 ? 'north' : 'south', labels: { customer: `c_${n % 3}` } };
      await runtime.run(n % 4 ? 'clerk' : 'other', `${n % 2 ? 'refund' : 'email'} "Zoë" order-${n}`, options);
    }
    const totalOf = async (filter) => (await runtime.requests({ ...filter, limit: 2 })).total;
    expect(await totalOf({})).toBe(12);
    expect(await totalOf({ tenant: 'south' })).toBe(3);
    expect(await totalOf({ agent: 'other' })).toBe(3);
    expect(await totalOf({ tool: 'refund', search: 'customer:C_1' })).toBe(2);
    expect(await totalOf({ search: 'order-11 "ZOË"' })).toBe(1);
    expect(await totalOf({ search: 'order-11', tenant: 'north' })).toBe(0);

    const first = await runtime.requests({ tool: 'email', limit: 4 });
    const second = await runtime.requests({ tool: 'email', limit: 4, cursor: first.cursor });
    expect([first.items.length, second.items.length, second.total, second.cursor]).toEqual([
      4,
      2,
      6,
      undefined,
    ]);
    expect(second.items[0]).not.toHaveProperty('about');
  });

  test('a label finds runs, and erases their sessions and children, but for busy ones', async () => {
    const runtime = await open(newStore(), [
      obedient('clerk', [asTool(obedient('child'), { description: 'Help' })]),
    ]);
    const labels = { customer: 'c_88' };
    await runtime.run('clerk', 'child chat', { labels, tenant: 'north' });
    const busy = await runtime.run('clerk', 'refund 7', { labels, tenant: 'north' });
    const elsewhere = await runtime.run('clerk', 'chat', { labels, tenant: 'south' });
    const unlabelled = await runtime.run('clerk', 'chat', { tenant: 'north' });
    expect((await runtime.list({ label: 'customer:c_88' })).items).toMatchObject([
      { labels },
      { labels },
      { labels },
    ]);

    await expect(runtime.erase({})).rejects.toThrow('a tenant, a label or both');
    expect(await runtime.erase({ label: 'customer:c_88', tenant: 'north' })).toEqual({ deleted: 1, busy: 1 });
    expect((await runtime.list()).items.map(({ id }) => id)).toEqual([unlabelled.id, elsewhere.id, busy.id]);
    expect(await runtime.erase({ tenant: 'south' })).toEqual({ deleted: 1, busy: 0 });
  });

  test("erasing leaves only the day's budget, which must not start afresh", async () => {
    const store = newStore();
    const runtime = await open(store, [
      obedient('clerk', [asTool(obedient('child'), { description: 'Help' })]),
    ]);
    const options = { labels: { customer: 'c_88' }, tenant: 'north' };
    const { id, requests } = await runtime.run('clerk', 'child refund Zoe', options);
    await runtime.respond(id, requests[0].id, { type: 'approve', by: 'u_42' });
    await runtime.wait(id);
    const words = ['c_88', 'north', 'Zoe', 'u_42', 'ses_', 'run_', 'req_'];
    expect((await placesOf(store, words)).length).toBeGreaterThan(5);

    await runtime.erase({ tenant: 'north' });
    expect((await placesOf(store, words)).filter((place) => !/^(budget|spenders)/.test(place))).toEqual([]);
    expect((await runtime.guardrails('clerk', { tenant: 'north' })).used.actions).toBe(1);
  });

  test('a tenant is erased even if the row of one of its runs cannot be read', async () => {
    const store = newStore();
    const runtime = await open(store, [obedient()]);
    await runtime.run('clerk', 'chat', { tenant: 'north' });
    const { id } = await runtime.run('clerk', 'chat', { tenant: 'north' });
    if (store.namespace)
      await withRedis(store, (redis, prefix) => redis.hset(`${prefix}run:${id}`, 'row', '{'));
    else withSqlite(store, (db) => db.prepare("UPDATE runs SET row = '{' WHERE id = ?").run(id));
    expect(await runtime.erase({ tenant: 'north' })).toEqual({ deleted: 2, busy: 0 });
  });

  test('too many labels, or a long one, are refused by the limit', async () => {
    const runtime = await open(newStore(), [obedient()], { limits: { labels: 1 } });
    await expect(runtime.start('clerk', 'chat', { labels: { a: '1', b: '2' } })).rejects.toThrow(
      'limits.labels',
    );
    await expect(runtime.start('clerk', 'chat', { labels: { a: 'x'.repeat(200) } })).rejects.toThrow(
      'limits.labelChars',
    );
    expect((await runtime.list()).items).toEqual([]);
  });
});
