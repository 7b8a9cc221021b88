// Records `format-1/states/`: a session in every state that the release can store, on both stores, with what the
// release showed of it and how the release finished it. It runs only on the release's code, and never overwrites.
//
//   git worktree add ../release a2eb178 && npm ci --prefix ../release
//   node test/compatibility/states/record.ts ../release
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Redis } from 'ioredis';
import { startRedis } from '../../support/redis.ts';
import { RELEASE_COMMIT, useRelease } from '../use-release.ts';
import { collect, importFrom } from './collect.ts';

const checkout = resolve(process.argv[2] ?? '.');
const git = (...args: string[]) => execFileSync('git', args, { cwd: checkout, encoding: 'utf8' }).trim();
if (git('rev-parse', 'HEAD') !== RELEASE_COMMIT || git('status', '--porcelain') !== '') {
  console.error(`${checkout} is not a clean checkout of ${RELEASE_COMMIT}. Only that code writes format 1.`);
  process.exit(1);
}

// Whatever imports Detent is loaded after this, so that it gets the release.
useRelease(checkout);
const { dumpNamespace, expireLease, FOLDER, save } = await import('./archive.ts');
const { finish, read } = await import('./observe.ts');
const { redisStore } = await import('detent/redis');
const { sqliteStore } = await import('detent/sqlite');
const { createRuntimeIn } = await importFrom(checkout, 'actors/runtime.ts');
const { realEnvironment } = await importFrom(checkout, 'actors/environment.ts');
const { toEvent } = await importFrom(checkout, 'actors/journal/entries.ts');
const { readJournal } = await importFrom(checkout, 'actors/journal/chunks.ts');
const { charts } = await importFrom(checkout, 'actors/queries/charts.ts');
const open = (clock, options) => createRuntimeIn({ ...realEnvironment, ...clock }, options);
assert(!existsSync(FOLDER), `${FOLDER} is recorded already, and must never change.`);

/**
 * The paths are played on a store in memory, since their replay allows no I/O. This gives the same commits to a
 * real store, which leaves it as a worker killed after the last of them would.
 */
async function write(store, commits, beforeEach = async () => {}) {
  let now = 0;
  const connection = await store.connect({ logger: console, now: () => now });
  for (const { at, commit } of commits) {
    now = at;
    await beforeEach();
    assert.equal(await connection.commit(commit), 'committed');
  }
  const events = {};
  for await (const records of readJournal(connection, commits[0].commit.session.id, 0)) {
    for (const { runId } of records.filter((record) => toEvent(record)))
      events[runId] = (events[runId] ?? 0) + 1;
  }
  await connection.close();
  return { events, feed: commits.flatMap(({ commit }) => commit.feed).length };
}

async function observe(store, state) {
  const shown = await read(open, store, state);
  const { outcome, history } = await finish(open, store, state);
  assert.deepEqual(history, shown.history);
  assert.deepEqual(outcome.errors, []);
  return { shown, outcome };
}

const { sessions, everyShape, crashes } = await collect(checkout);
assert.deepEqual(new Set(sessions.map(({ shape }) => shape)), everyShape);

const folder = mkdtempSync(join(tmpdir(), 'detent-record-'));
const server = await startRedis(['--rdbcompression', 'no', '--appendfsync', 'always']);
const redis = new Redis(server.url);
const [files, dumps, states] = [{}, {}, []];
try {
  for (const [index, { name, shape, story, scenario, commits }] of sessions.entries()) {
    const { replies, limits, budget } = scenario;
    const tools = [...new Set(replies.flat())].filter((tool) => tool !== 'retrieve');
    const [path, namespace] = [join(folder, `${index}.db`), `state${index}`];

    const counts = await write(sqliteStore(path), commits);
    files[name] = readFileSync(path, 'hex');
    await write(redisStore(server.url, { namespace }), commits, () => expireLease(redis, namespace));
    dumps[name] = await dumpNamespace(redis, namespace);
    await expireLease(redis, namespace);

    const state = { name, shape, story, at: commits.at(-1).at, setup: { tools, limits, budget }, counts };
    const onSqlite = await observe(sqliteStore(path), state);
    const onRedis = await observe(redisStore(server.url, { namespace }), state);
    assert.deepEqual(onRedis.outcome, onSqlite.outcome, `The two stores finish "${name}" differently.`);
    states.push({
      ...state,
      shown: { sqlite: onSqlite.shown, redis: onRedis.shown },
      outcome: onSqlite.outcome,
    });
  }
} finally {
  redis.disconnect();
  await server.stop();
  rmSync(folder, { recursive: true });
}

mkdirSync(FOLDER);
save('sqlite', files);
save('redis', dumps);
save('seen', { charts: charts(), states });
console.log(
  `${states.length} sessions in ${everyShape.size} combinations of states, from ${crashes} crash points.`,
);
