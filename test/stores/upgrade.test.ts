import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { unpack } from '../../actors/stores/packing.ts';
import { withRedis, withSqlite } from '../scenarios/fixtures/tamper.ts';
import { eachStore, newSqliteStore, type TestStore } from '../support/stores.ts';
import { ann, connectTo, everything, mail, run, step } from './support.ts';

/** Removes the rows or keys that a format 1 process knows of, as its `delete` does. */
async function deleteAsFormat1(place: TestStore, id: string, runId: string) {
  if (!place.namespace) {
    return withSqlite(place, (db) => void db.prepare('DELETE FROM sessions WHERE id = ?').run(id));
  }
  await withRedis(place, async (redis, prefix) => {
    const keys = [`session:${id}`, `journal:${id}`, `runs:session:${id}`, `fed:${id}`, `run:${runId}`];
    await redis.del(keys.map((key) => prefix + key));
    for (const index of ['due:shop', 'idle:shop', 'sessions']) await redis.zrem(prefix + index, id);
  });
}

describe('a format 1 SQLite file', () => {
  test('gains tables, and keeps those it had, when several connections open it at once', async () => {
    const place = newSqliteStore();
    copyFileSync(join(import.meta.dirname, '../compatibility/format-1/sqlite.db'), place.location);
    const read = (sql: string) => withSqlite(place, (db) => db.prepare(sql).all());
    const [schema, states] = [read('SELECT sql FROM sqlite_schema'), read('SELECT * FROM states')];

    const [one, two] = await Promise.all([connectTo(place.open()), connectTo(place.open())]);
    expect(await one.post('approval', mail('m'), 9)).toBe('posted');
    expect(await two.inbox('approval')).toEqual([mail('m')]);
    expect(read('PRAGMA user_version')).toEqual([{ user_version: 2 }]);
    expect(read('SELECT sql FROM sqlite_schema')).toEqual(expect.arrayContaining(schema));
    expect(read('SELECT * FROM states')).toEqual(states);
  });

  test('has its phrases expanded', () => {
    expect(unpack(Buffer.from('\x00c\x011}'), 's')).toBe('{"format":1,"commit":"c","firstId":1}');
  });
});

eachStore('beside a format 1 process', (newStore) => {
  test('opening marks the store as format 2', async () => {
    const place = newStore();
    if (place.namespace) await withRedis(place, (redis, prefix) => redis.set(`${prefix}format`, 1));
    await Promise.all([connectTo(place.open()), connectTo(place.open())]);
    const format = place.namespace
      ? await withRedis(place, (redis, prefix) => redis.get(`${prefix}format`))
      : withSqlite(place, (db) => db.prepare('PRAGMA user_version').get()?.user_version);
    expect(Number(format)).toBe(2);
  });

  test.for(['at once', 'after a sweep'])(
    'a session that it deleted passes nothing to a namesake opened %s',
    async (when) => {
      const place = newStore();
      const store = await connectTo(place.open());
      await store.commit(step(ann, 1, everything('r')));
      await store.post(ann.id, mail('old'), 1);
      await deleteAsFormat1(place, ann.id, 'r');
      if (when === 'after a sweep') expect(await store.due('shop', 10, 9)).toEqual({ ids: [] });

      expect(await store.commit(step(ann, 1, { runs: [run('r')] }))).toBe('committed');
      expect(await store.post(ann.id, mail('new'), 1)).toBe('posted');
      expect(await store.inbox(ann.id)).toEqual([mail('new')]);
      expect([await store.blob(ann.id, 'blob'), await store.runs({ tag: 'tag', limit: 9 })]).toEqual([
        undefined,
        [],
      ]);
    },
  );
});
