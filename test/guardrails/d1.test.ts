import { join } from 'node:path';
import { D1Storage } from 'detent/guardrails';
import { build } from 'esbuild';
import { convertV4MiniflareOptions, Miniflare } from 'miniflare';
import { afterAll, beforeAll, expect, test } from 'vitest';

let workerd: Miniflare;
let database;

beforeAll(async () => {
  // The neutral platform has no built-in modules, so a `node:` import would fail here.
  const { outputFiles } = await build({
    entryPoints: [join(import.meta.dirname, 'd1-worker.ts')],
    bundle: true,
    write: false,
    format: 'esm',
    platform: 'neutral',
    conditions: ['detent-source'],
  });
  const worker = {
    modules: true,
    script: outputFiles[0].text,
    compatibilityDate: '2025-01-01',
    d1Databases: ['DB'],
  };
  workerd = new Miniflare(convertV4MiniflareOptions({ ...worker, host: '127.0.0.1', cf: false }));
  database = await workerd.getD1Database('DB');
  await database.exec(`CREATE TABLE ledger (source TEXT);
    CREATE TABLE agent_kv (key TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE "order" ("index" TEXT PRIMARY KEY, body TEXT);`);
});

afterAll(() => workerd?.dispose());

async function send(body: object) {
  const response = await workerd.dispatchFetch('http://localhost/', {
    method: 'POST',
    body: JSON.stringify(body),
  });
  return response.json();
}

const executions = (table: string) =>
  database.prepare('SELECT count(*) AS n FROM ledger WHERE source = ?').bind(table).first('n');

test('inside workerd, a cap of 30 lets exactly 30 of 200 simultaneous calls run', async () => {
  const batches = await Promise.all(
    Array.from({ length: 10 }, () => send({ calls: 20, names: { table: 'agent_kv' } })),
  );
  expect(await executions('agent_kv')).toBe(30);
  expect(batches.flat().filter((result) => result.summary.includes('30 of 30'))).toHaveLength(170);
});

test('shadow mode is kept in a table whose names are SQL keywords', async () => {
  const names = { table: 'order', keyColumn: 'index', valueColumn: 'body' };
  await send({ calls: 0, names, shadow: true });
  expect(await send({ calls: 1, names })).toMatchObject([{ simulated: true }]);
  expect(await send({ calls: 1, names, shadow: false })).toMatchObject([{ ok: true }]);
  expect(await executions('order')).toBe(1);
});

test('a missing table blocks, and says so', async () => {
  expect(await send({ calls: 1, names: { table: 'absent' } })).toMatchObject([
    { blocked: true, summary: expect.stringContaining('no such table') },
  ]);
});

test.each(['table', 'keyColumn', 'valueColumn'])(
  'a %s that is not a plain name never reaches SQL',
  (option) => {
    expect(() => new D1Storage(database, { table: 'kv', [option]: 'kv]; --' })).toThrow(option);
  },
);
