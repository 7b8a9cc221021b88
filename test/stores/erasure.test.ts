import { existsSync, readFileSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { pack } from '../../actors/stores/packing.ts';
import { call, openDesk } from '../scenarios/fixtures/desk.ts';
import { newSqliteStore, type TestStore } from '../support/stores.ts';
import { ann, bob, connectTo, mail, run, step } from './support.ts';

const SECRET = 'Quetzal';

function isOnDisk({ location }: TestStore, bytes: Buffer | string) {
  return [location, `${location}-wal`].some((path) => existsSync(path) && readFileSync(path).includes(bytes));
}

test.for(['alone', 'beside another runtime'])(
  'a deleted session is in no file once its runtime, %s, has closed',
  async (how) => {
    const desk = openDesk(call('look', { about: SECRET }));
    const agent = { tools: [desk.tool('look', { readOnly: true, execute: () => `Found ${SECRET}` })] };
    const runtime = await desk.deploy(agent);
    // SQLite itself removes the log only when the last connection closes.
    if (how !== 'alone') await desk.deploy(agent, { concurrency: 0 });
    const { sessionId } = await runtime.run('desk', `My password is ${SECRET}`);
    expect(isOnDisk(desk.store, SECRET)).toBe(true);
    await runtime.sessions.delete(sessionId);
    await runtime.close();
    expect(isOnDisk(desk.store, SECRET)).toBe(false);
  },
);

test('deflated text goes too, while another connection has the file open', async () => {
  const place = newSqliteStore();
  const [store, other] = [await connectTo(place.open()), await connectTo(place.open())];
  const chunk = JSON.stringify(Array.from({ length: 3000 }, (_, at) => `${SECRET} ${at}`));
  const packed = Buffer.from(pack(chunk));
  const pieces = [0, 0.3, 0.6, 0.9].map((share) => packed.subarray(share * packed.length).subarray(0, 12));
  await other.commit(step(ann, 1, { chunk }));
  await other.commit(step(bob, 1));
  expect(pieces.filter((piece) => isOnDisk(place, piece))).toEqual(pieces);

  await store.delete(ann, 1);
  await store.close();
  expect(pieces.filter((piece) => isOnDisk(place, piece))).toEqual([]);
  expect(await other.commit(step(bob, 2))).toBe('committed');
});

test('a process that stays up empties the log once no reader needs it', async () => {
  const place = newSqliteStore();
  const store = await connectTo(place.open());
  await store.commit(step(ann, 1, { snapshot: SECRET }));
  const reader = new DatabaseSync(place.location);
  onTestFinished(() => reader.close());
  reader.exec('BEGIN; SELECT * FROM sessions');
  await store.delete(ann, 1);
  expect(isOnDisk(place, SECRET)).toBe(true);
  reader.exec('COMMIT');
  await expect.poll(() => isOnDisk(place, SECRET)).toBe(false);
});

test('no copy is left of rows that were rewritten, or moved between pages', async () => {
  const sessionCount = 24;
  const writes = fc.array(fc.tuple(fc.nat(sessionCount - 1), fc.nat(8)), { minLength: 400, maxLength: 400 });
  const property = fc.asyncProperty(fc.noShrink(fc.noBias(writes)), async (planned) => {
    const place = newSqliteStore();
    const store = await connectTo(place.open());
    const versions = new Map<string, number>();
    for (const [owner, size] of planned) {
      const key = { ...ann, id: `s${owner}` };
      const text = `${owner % 2 ? SECRET : 'Kept'} `.repeat(2 ** size);
      const version = (versions.get(key.id) ?? 0) + 1;
      versions.set(key.id, version);
      const documents = {
        snapshot: text,
        chunk: text,
        runs: [{ ...run(key.id, 'running', version === 1), row: text }],
        lines: [{ runId: key.id, position: size, line: text }],
        feed: [text],
        blobs: [{ key: 'blob', bytes: Buffer.from(text) }],
        taken: [`m${version - 1}`].slice(0, version - 1),
        sent: [{ ...mail(`m${version}`, text), to: key }],
      };
      expect(await store.commit(step(key, version, documents))).toBe('committed');
    }
    for (const [id, version] of versions)
      if (Number(id.slice(1)) % 2) await store.delete({ ...ann, id }, version);
    await store.close();
    expect([isOnDisk(place, SECRET), isOnDisk(place, 'Kept')]).toEqual([false, true]);
  });
  await fc.assert(property, { seed: 3, numRuns: 6 });
});
