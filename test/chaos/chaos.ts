import { randomInt } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRuntime, DetentError, type Run, type Runtime } from 'detent';
import { redisStore } from 'detent/redis';
import { startRedis } from '../support/redis.ts';
import { audit } from './audit.ts';
import { clerk, LEASE_MS, WRITES } from './clerk.ts';
import { Fleet } from './fleet.ts';
import { read } from './ledger.ts';

export interface Plan {
  runs: number;
  workers: number;
  kills: number;
  freezes: number;
  restarts: number;
  /** Ends it early. Whatever has not finished by then is stuck. */
  signal: AbortSignal;
}

interface Stage extends Plan {
  redis: Awaited<ReturnType<typeof startRedis>>;
  fleet: Fleet;
  client: Runtime;
  ledger: string;
  acknowledged: string[];
  struck: Record<Fault, number>;
}

const FAULTS = ['kills', 'freezes', 'restarts'] as const;
type Fault = (typeof FAULTS)[number];

/** Real workers and a real Redis under random faults. It leaves no process and no file behind. */
export async function chaos(plan: Plan) {
  const folder = mkdtempSync(join(tmpdir(), 'detent-chaos-'));
  const ledger = join(folder, 'ledger');
  writeFileSync(ledger, '');
  const redis = await startRedis(['--appendfsync', 'always']);
  try {
    const store = redisStore(redis.url);
    const client = await createRuntime({ agents: [clerk(ledger)], store, concurrency: 0 });
    const fleet = new Fleet(plan.workers, folder, redis.url);
    const struck = { kills: 0, freezes: 0, restarts: 0 };
    const playing = play({ ...plan, redis, fleet, client, ledger, acknowledged: [], struck });
    return await playing.finally(() => Promise.all([fleet.stop(), client.close()]));
  } finally {
    await redis.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}

async function play(stage: Stage) {
  const { client, fleet, ledger, acknowledged, struck, signal } = stage;
  const weather = storm(stage).then(() => calm(stage));
  const [askedOfAPerson, webhooks] = await Promise.all([weather, sendWebhooks(stage, weather)]);
  await fleet.stop();
  const runs = await allRuns(stage);
  const lines = read(ledger);
  const problems = [...fleet.problems, ...(await audit(client, acknowledged, runs, lines))];
  if (signal.aborted) problems.unshift('It was stopped, or ran out of time, before it had finished.');
  const roots = runs.filter(({ parent }) => !parent);
  const receipts = roots.flatMap(({ receipt }) => receipt);
  const figures = {
    ...struck,
    completed: roots.filter(({ status }) => status === 'completed').length,
    children: runs.length - roots.length,
    webhooks,
    ledgerLines: lines.length,
    askedOfAPerson,
    leftUnknown: receipts.filter(({ outcome }) => outcome === 'unknown').length,
  };
  return { problems, figures };
}

/** Runs are fed in between the faults, so that each fault strikes a worker that is writing. */
async function storm(stage: Stage) {
  const { redis, fleet, ledger, acknowledged, struck, signal } = stage;
  const faults = FAULTS.flatMap((fault) => Array<Fault>(stage[fault]).fill(fault));
  while (faults.length > 0 && !signal.aborted) {
    const batch = Math.floor((stage.runs - acknowledged.length) / faults.length);
    const strikeAt = read(ledger).length + randomInt(batch * 3) + 1;
    const starting = Promise.all(
      Array.from({ length: batch }, (_, at) => start(stage, acknowledged.length + at)),
    );
    const victim = await writerOf(stage, strikeAt);
    const [fault] = faults.splice(randomInt(faults.length), 1);
    if (fault === 'restarts') {
      await redis.kill();
      await sleep(randomInt(LEASE_MS * 1.5));
      await redis.restart();
    } else if (!victim) break;
    else if (fault === 'kills') await fleet.kill(victim);
    else fleet.freeze(victim, randomInt(LEASE_MS * 1.5, LEASE_MS * 2.5));
    struck[fault!]++;
    await starting;
  }
}

async function start({ client, acknowledged, signal }: Stage, index: number) {
  const id = `run-${index}`;
  while (!signal.aborted) {
    if (await client.start('clerk', 'Write five lines', { id }).catch(ignoring('store_unavailable')))
      return void acknowledged.push(id);
    await sleep(100);
  }
}

/** Reports each deploy in the ledger twice, until that is acknowledged. Gives how many there were. */
async function sendWebhooks({ client, ledger, signal }: Stage, until: Promise<unknown>) {
  const acknowledged = new Set<string>();
  const isOver = () => Promise.race([until.then(() => true), sleep(50, false)]);
  for (let isLast = false; !isLast && !signal.aborted;) {
    isLast = await isOver();
    const due = read(ledger).filter(
      ({ step, callId }) => WRITES[step] === 'deploy' && !acknowledged.has(callId),
    );
    const sending = [...due, ...due].map(async ({ runId, callId }) => {
      await client.finishCall(runId, callId, { output: 'Deployed.' });
      acknowledged.add(callId);
    });
    await Promise.all(sending.map((each) => each.catch(ignoring('store_unavailable'))));
  }
  return acknowledged.size;
}

/** A running worker that has written a line at or after that one. */
async function writerOf({ fleet, ledger, signal }: Stage, lineNumber: number) {
  while (!signal.aborted) {
    const writers = read(ledger)
      .slice(lineNumber - 1)
      .map(({ pid }) => fleet.find(pid));
    const writer = writers.findLast(Boolean);
    if (writer) return writer;
    await sleep(15);
  }
  return undefined;
}

/** Plays the person who looks unknown outcomes up, until every run has ended. Gives how many there were. */
async function calm(stage: Stage) {
  const { client, fleet, ledger, signal } = stage;
  const asked = new Set<string>();
  while (!signal.aborted) {
    await sleep(500);
    // The ledger is not final while a frozen worker may yet add to it.
    if (fleet.hasFrozen) continue;
    const unfinished = (await allRuns(stage)).filter(({ finishReason }) => !finishReason);
    if (unfinished.length === 0) break;
    // A child's request is found and answered through its parent.
    const shown = unfinished.flatMap((run) =>
      run.parent ? [] : run.requests.map((each) => ({ ...each, runId: run.id })),
    );
    for (const { id, runId, callId, type } of shown) {
      if (type !== 'unknown_outcome') continue;
      // One that is still open a round later was not about to be settled by a late result.
      if (!asked.has(id)) {
        asked.add(id);
        continue;
      }
      const outcome = read(ledger).some((line) => line.callId === callId) ? 'applied' : 'not_applied';
      await client.respond(runId, id, { type: 'resolve', outcome }).catch(ignoring('conflict'));
    }
  }
  return asked.size;
}

async function allRuns({ client }: Stage) {
  const runs: Run[] = [];
  let cursor: string | undefined;
  do {
    const page = await client.list({ cursor, limit: 100 });
    runs.push(...page.items);
    cursor = page.cursor;
  } while (cursor);
  return runs;
}

function ignoring(code: string) {
  return (error: unknown) => {
    if (!(error instanceof DetentError && error.code === code)) throw error;
  };
}
