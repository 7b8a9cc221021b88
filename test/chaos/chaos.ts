import { randomInt } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRuntime, DetentError, type Run, type Runtime } from 'detent';
import { startRedis } from '../support/redis.ts';
import { audit, auditNoisy } from './audit.ts';
import { clerk, LEASE_MS, NOISY, WRITES } from './clerk.ts';
import { Fleet } from './fleet.ts';
import { read } from './ledger.ts';
import { startProvider } from './provider.ts';
import { startSentinel } from './sentinel.ts';
import { storeOf } from './store.ts';

export interface Plan {
  runs: number;
  workers: number;
  /** Of each worker. */
  concurrency: number;
  kills: number;
  freezes: number;
  restarts: number;
  /** Each promotes a replica that lags. With any, Redis runs under Sentinel, and `replicas` is the store's option. */
  failovers: number;
  replicas: number;
  /** Runs of the noisy tenant: those whose tool ends its process, and those that it starts before any worker is up. */
  crashers: number;
  flood: number;
  /** How many model calls the provider takes at once. 0 sets no limit. */
  provider: number;
  /** Ends it early. Whatever has not finished by then is stuck. */
  signal: AbortSignal;
}

interface Stage extends Plan {
  redis: Awaited<ReturnType<typeof startRedis | typeof startSentinel>>;
  fleet: Fleet;
  client: Runtime;
  ledger: string;
  acknowledged: string[];
  /** The acknowledged runs of the noisy tenant. */
  noisy: string[];
  struck: Record<Fault, number>;
}

const FAULTS = ['kills', 'freezes', 'restarts', 'failovers', 'crashers'] as const;
type Fault = (typeof FAULTS)[number];

/** Real workers and a real Redis under random faults. It leaves no process and no file behind. */
export async function chaos(plan: Plan) {
  const folder = mkdtempSync(join(tmpdir(), 'detent-chaos-'));
  const ledger = join(folder, 'ledger');
  writeFileSync(ledger, '');
  const settings = ['--appendfsync', 'always'];
  const redis = await (plan.failovers > 0
    ? startSentinel(folder, settings, plan.signal)
    : startRedis(settings));
  const provider = await startProvider(plan.provider);
  const variables: Record<string, string> = {
    ...('url' in redis
      ? { REDIS_URL: redis.url, REPLICAS: '0' }
      : { SENTINEL_PORT: String(redis.port), REPLICAS: String(plan.replicas) }),
    ...(plan.provider > 0 && { PROVIDER_URL: provider.url }),
    CONCURRENCY: String(plan.concurrency),
  };
  try {
    const client = await createRuntime({
      agents: [clerk(ledger)],
      store: storeOf(variables),
      concurrency: 0,
    });
    const noisy: string[] = [];
    for (let at = 0; at < plan.flood; at++)
      await start({ ...plan, client }, noisy, `flood-${at}`, NOISY.chat, NOISY.tenant);
    const fleet = new Fleet(plan.workers, folder, variables);
    const struck = { kills: 0, freezes: 0, restarts: 0, failovers: 0, crashers: 0 };
    const playing = play({ ...plan, redis, fleet, client, ledger, acknowledged: [], noisy, struck });
    const { problems, figures } = await playing.finally(() => Promise.all([fleet.stop(), client.close()]));
    return { problems, figures: { ...figures, rateLimits: provider.refusals } };
  } finally {
    provider.stop();
    await redis.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}

async function play(stage: Stage) {
  const { client, fleet, ledger, acknowledged, struck, signal } = stage;
  const weather = storm(stage).then(() => calm(stage));
  const [askedOfAPerson, webhooks] = await Promise.all([weather, sendWebhooks(stage, weather)]);
  await fleet.stop();
  const all = await allRuns(stage);
  const runs = all.filter(({ tenant }) => tenant !== NOISY.tenant);
  const lines = read(ledger);
  const problems = [...fleet.problems, ...(await audit(client, acknowledged, runs, lines))];
  const noise = await auditNoisy(client, stage.noisy, all, stage.workers * stage.concurrency);
  problems.push(...noise.problems);
  if (signal.aborted) problems.unshift('It was stopped, or ran out of time, before it had finished.');
  const roots = runs.filter(({ parent }) => !parent);
  const receipts = roots.flatMap(({ receipt }) => receipt);
  const figures = {
    ...struck,
    completed: roots.filter(({ status }) => status === 'completed').length,
    children: runs.length - roots.length,
    webhooks,
    exits: fleet.exits,
    floodAhead: noise.floodAhead,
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
      Array.from({ length: batch }, (_, at) =>
        start(stage, acknowledged, `run-${acknowledged.length + at}`, 'Write five lines'),
      ),
    );
    const victim = await writerOf(stage, strikeAt);
    const [fault] = faults.splice(randomInt(faults.length), 1);
    if (fault === 'restarts') {
      await redis.kill();
      await sleep(randomInt(LEASE_MS * 1.5));
      await redis.restart();
    } else if (fault === 'failovers' && 'failOver' in redis) await redis.failOver(randomInt(100, 1000));
    else if (fault === 'crashers')
      await start(stage, stage.noisy, `crasher-${struck.crashers}`, NOISY.crash, NOISY.tenant);
    else if (!victim) break;
    else if (fault === 'kills') await fleet.kill(victim);
    else fleet.freeze(victim, randomInt(LEASE_MS * 1.5, LEASE_MS * 2.5));
    struck[fault!]++;
    await starting;
  }
}

async function start(
  { client, signal }: Pick<Stage, 'client' | 'signal'>,
  acknowledged: string[],
  id: string,
  task: string,
  tenant?: string,
) {
  while (!signal.aborted) {
    if (await client.start('clerk', task, { id, tenant }).catch(ignoring('store_unavailable')))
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
    // Without `replicas`, a failover can lose the call. The audit then finds its write twice.
    await Promise.all(sending.map((each) => each.catch(ignoring('store_unavailable', 'not_found'))));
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

function ignoring(...codes: string[]) {
  return (error: unknown) => {
    if (!(error instanceof DetentError && codes.includes(error.code))) throw error;
  };
}
