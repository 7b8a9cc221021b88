import type { Store } from 'detent';
import { onTestFinished } from 'vitest';
import type { Commit, Positioned, SessionKey } from '../../actors/stores/store.ts';

export const DAY = '2030-06-01';
export const LONG_MS = 600_000;
export const ann: SessionKey = { id: 'ann', agent: 'shop', tenant: 'acme' };
export const bob: SessionKey = { id: 'bob', agent: 'shop' };
export const cat: SessionKey = { id: 'cat', agent: 'desk', tenant: 'acme' };

/** The commit that takes a session to `version`, one entry on. */
export function step(session: SessionKey, version: number, rest: Partial<Commit> = {}): Commit {
  const nothing = {
    runs: [],
    lines: [],
    opened: [],
    closed: [],
    feed: [],
    spendings: [],
    signals: [],
    blobs: [],
    taken: [],
    sent: [],
  };
  const documents = {
    snapshot: `snapshot ${version}`,
    chunk: `chunk ${version}`,
    profile: version === 1 ? 'profile' : undefined,
  };
  return { session, expectedVersion: version - 1, version, sync: false, ...nothing, ...documents, ...rest };
}

export function run(id: string, status: Commit['runs'][number]['status'] = 'running', isNew = true) {
  return { id, status, isNew, row: id };
}

/** Something for every table and index. */
export function everything(name: string): Partial<Commit> {
  return {
    runs: [{ ...run(name), tags: ['tag'] }],
    lines: [{ runId: name, position: 0, line: 'line' }],
    opened: [{ id: 'request', runId: name, request: `request of ${name}` }],
    feed: [`event of ${name}`],
    spendings: [{ day: DAY, amounts: { actions: 1 } }],
    blobs: [{ key: 'blob', bytes: Buffer.from(name) }],
    dueAt: 5,
    idleSince: 5,
  };
}

export const itemsOf = <Item>(page: Positioned<Item>[]) => page.map(({ item }) => item);

export const mail = (id: string, body = `body of ${id}`) => ({ id, body });

/** Gives an empty store. Each `open` is another process's way into it. */
export type NewStore = () => { open(): Store };

/** Closed when the test ends, if the test has not closed it. */
export async function connectTo(store: Store, warnings: string[] = []) {
  const logger = { info() {}, warn: (_: object, message: string) => void warnings.push(message), error() {} };
  const connection = await store.connect({ logger, now: Date.now });
  const close = connection.close.bind(connection);
  let closing: Promise<void> | undefined;
  connection.close = () => (closing ??= close());
  onTestFinished(() => connection.close());
  return connection;
}

export function connectors(newStore: NewStore) {
  return {
    connect: () => connectTo(newStore().open()),
    twoConnections: () => {
      const place = newStore();
      return Promise.all([connectTo(place.open()), connectTo(place.open())]);
    },
  };
}
