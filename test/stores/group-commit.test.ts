import { expect, onTestFinished, test, vi } from 'vitest';
import { Database } from '../../actors/stores/sqlite/database.ts';
import { newSqliteStore } from '../support/stores.ts';
import { ann, bob, cat, connectTo, everything, step } from './support.ts';

const versionsIn = (store) =>
  Promise.all([ann, bob, cat].map(async ({ id }) => (await store.session(id))?.version));

test('commits that are ready together share one transaction, which is synced if any asks for that', async () => {
  const store = await connectTo(newSqliteStore().open());
  const write = vi.spyOn(Database.prototype, 'write');
  onTestFinished(() => write.mockRestore());
  const commits = [step(ann, 1), step(bob, 1, { sync: true }), step(ann, 1), step(cat, 1)];
  const results = await Promise.all(commits.map((commit) => store.commit(commit)));
  expect(results).toEqual(['committed', 'committed', 'stale', 'committed']);
  expect(write.mock.calls.map(([sync]) => sync)).toEqual([true]);
  expect(await versionsIn(store)).toEqual([1, 1, 1]);
});

test('a commit that fails halfway leaves nothing, and does not fail those beside it', async () => {
  const store = await connectTo(newSqliteStore().open());
  const broken = step(bob, 1, { lines: [{ runId: 'no such run', position: 0, line: 'line' }] });
  const commits = [step(ann, 1, everything('first')), broken, step(cat, 1)];
  const results = await Promise.allSettled(commits.map((commit) => store.commit(commit)));
  expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
  expect(await versionsIn(store)).toEqual([1, undefined, 1]);
  expect(await store.feedEnd()).toBe(1);
});

test('closing stores the commits that still wait for their group', async () => {
  const place = newSqliteStore();
  const store = await connectTo(place.open());
  const committing = store.commit(step(ann, 1));
  await store.close();
  expect(await committing).toBe('committed');
  expect(await versionsIn(await connectTo(place.open()))).toEqual([1, undefined, undefined]);
});

test('a read sees a commit that was sent before it, on any connection of the process', async () => {
  const place = newSqliteStore();
  const [writer, reader] = [await connectTo(place.open()), await connectTo(place.open())];
  const committing = writer.commit(step(ann, 1));
  expect(await reader.session(ann.id)).toMatchObject({ version: 1 });
  await committing;
});

test('a commit does not wait for fake timers', async () => {
  const store = await connectTo(newSqliteStore().open());
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  expect(await store.commit(step(ann, 1))).toBe('committed');
});
