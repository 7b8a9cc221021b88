import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '../../../harness/agent/logger.ts';
import type { GivenOptions, Runtime } from '../../api/runtime.ts';
import { decodeChunk } from '../../journal/chunks.ts';
import type { Entry } from '../../journal/entries.ts';
import type { Worker } from '../../runs/services.ts';
import { createRuntimeIn } from '../../runtime.ts';
import { startWorker } from '../../setup.ts';
import { sqliteStore } from '../../stores/sqlite.ts';
import type { Commit, Connection } from '../../stores/store.ts';
import { Clock } from '../clock.ts';
import type { CrashTestOptions, Fixture } from '../types.ts';
import type { Moment } from './history.ts';
import { type Host, LEASE_MS, Process } from './process.ts';

const PATIENCE_MS = 2000;
const MAX_COMMITS = 1000;
const LONGEST_HANG_MS = 24 * 3_600_000;

/** The scenario cannot be played to its end. */
export class Stalled extends Error {}

type Options = Pick<CrashTestOptions, 'limits' | 'patienceMs'> & { crashAt?: number };

/** One trial: a store in memory, a virtual clock, a worker, and a client through which the outside world acts. */
export class World {
  readonly history: Moment[] = [];
  client!: Runtime;
  commits = 0;
  pointsPassed = 0;

  readonly #definition: Fixture['definition'];
  readonly #options: Options;
  readonly #clock = new Clock();
  readonly #host: Host;
  /** The one that is alive comes first. */
  readonly #workers: { process: Process; worker: Worker }[] = [];
  /** By session. */
  readonly #deadlines = new Map<string, number>();
  #committedAt = 0;
  #uses = 0;

  constructor(definition: Fixture['definition'], options: Options) {
    this.#definition = definition;
    this.#options = options;
    const store = sqliteStore(':memory:');
    let ids = 0;
    // Only the store's clock jumps at a restart. That ends the dead worker's leases, and fires no timer of the user's.
    const now = (): number => this.#clock.now + this.#workers.length * LEASE_MS;
    this.#host = {
      clock: this.#clock,
      id: () => String(++ids).padStart(16, '0'),
      connect: (given) => store.connect({ ...given, now }),
      onUse: () => this.#uses++,
    };
  }

  async open(): Promise<void> {
    const process = new Process(this.#host, (_, real, commit) => this.#commitOfClient(real, commit));
    this.client = await createRuntimeIn(process.env, { ...this.#optionsFor(process), concurrency: 0 });
    await this.#startWorker();
  }

  /** Runs until `work` is done and nothing more happens by itself, replacing the worker if it dies. */
  async rest(work?: Promise<void>): Promise<void> {
    let isDone = !work;
    const done = (): boolean => (isDone = true);
    work?.then(done, done);
    let progress = { commits: -1, realAt: 0 };
    for (;;) {
      if (this.commits > MAX_COMMITS)
        throw new Stalled(`The run has not ended after ${MAX_COMMITS} commits.`);
      if (this.commits > progress.commits) progress = { commits: this.commits, realAt: performance.now() };
      const uses = this.#uses;
      const hasRung = this.#clock.ringDue();
      await nextTurn();
      const [alive] = this.#workers;
      if (alive?.process.isFrozen) {
        await this.#restart(alive.process);
        progress.realAt = performance.now();
      } else if (!hasRung && uses === this.#uses) {
        const isWorking = alive !== undefined && alive.worker.size > 0;
        if (isDone && !isWorking) return work;
        if (this.#isPatient(progress.realAt)) await sleep(1);
        else if (isWorking) this.#outwait();
        else if (!this.passTime({ isWorkDue: false })) throw new Stalled('respond or drive never returned.');
      }
    }
  }

  /** Moves the clock to the next deadline, if there is one. Work that is due gets a sweep first. */
  passTime({ isWorkDue }: { isWorkDue: boolean }): boolean {
    const clock = this.#clock;
    if (isWorkDue && clock.now <= this.#committedAt + LEASE_MS) return clock.skip();
    const at = Math.min(...this.#deadlines.values().filter((dueAt) => dueAt > clock.now));
    if (at === Infinity) return false;
    this.history.push({ type: 'time', ms: at - this.#committedAt });
    clock.now = at;
    return true;
  }

  async close(): Promise<void> {
    for (const { process } of this.#workers) process.freeze();
    await Promise.all(this.#workers.map(({ worker }) => worker.services.plugins.close()));
    await this.client?.close();
  }

  #isPatient(sinceMs: number): boolean {
    return performance.now() - sinceMs < (this.#options.patienceMs ?? PATIENCE_MS);
  }

  /** An effect hangs. Timers ring one by one, so that the worker keeps its lease until the effect's timeout. */
  #outwait(): void {
    if (this.#clock.skip() && this.#clock.now - this.#committedAt < LONGEST_HANG_MS) return;
    throw new Stalled('A call hangs, and no timeout ends it within a day.');
  }

  async #restart(dead: Process): Promise<void> {
    // A function that has begun cannot be killed, so the crash comes once the dead worker's other calls have returned.
    for (const since = performance.now(); dead.hasEffects && this.#isPatient(since);) await sleep(1);
    await this.#startWorker();
  }

  async #startWorker(): Promise<void> {
    const process = new Process(this.#host, (...args) => this.#commitOfWorker(...args));
    const { worker } = await startWorker(this.#optionsFor(process), process.env);
    this.#workers.unshift({ process, worker });
  }

  #optionsFor({ store }: Process): GivenOptions {
    const definition = this.#definition;
    const error: Logger['error'] = (fields, message) => {
      this.history.push({ type: 'error', message: `${message} ${String(fields.error)}` });
    };
    return {
      ...('machine' in definition ? { workflows: [definition] } : { agents: [definition] }),
      store,
      leaseMs: LEASE_MS,
      limits: this.#options.limits,
      logger: { info() {}, warn() {}, error },
    };
  }

  /** Passes a crash point, and says whether this trial's crash is there. */
  #crashes(lost?: Commit): boolean {
    if (this.pointsPassed++ !== this.#options.crashAt) return false;
    this.history.push({ type: 'crash', lost: lost && entriesIn(lost), child: lost && this.#childOf(lost) });
    return true;
  }

  /** An effect starts after a commit and its result is in a later one, so these points lie on both its sides too. */
  async #commitOfWorker(process: Process, real: Connection, commit: Commit): Promise<'committed' | 'stale'> {
    if (this.#crashes(commit)) {
      process.freeze();
      return 'stale';
    }
    const result = await this.#commit(real, commit);
    if (result === 'committed' && this.#crashes()) process.freeze();
    return result;
  }

  /** A caller whose server dies tries again on another. A stale commit has the same outcome: all is done anew. */
  async #commitOfClient(real: Connection, commit: Commit): Promise<'committed' | 'stale'> {
    return this.#crashes(commit) ? 'stale' : this.#commit(real, commit);
  }

  async #commit(real: Connection, commit: Commit): Promise<'committed' | 'stale'> {
    const result = await real.commit(commit);
    if (result === 'stale') return result;
    this.commits++;
    this.#committedAt = this.#clock.now;
    this.#deadlines.set(commit.session.id, commit.dueAt ?? Infinity);
    this.history.push({ type: 'commit', entries: entriesIn(commit), child: this.#childOf(commit) });
    return result;
  }

  #childOf({ session }: Commit): string | undefined {
    return session.agent === this.#definition.name ? undefined : session.agent;
  }
}

function entriesIn({ chunk, session }: Commit): Entry[] {
  return decodeChunk<Entry>(chunk, session.id).entries;
}
