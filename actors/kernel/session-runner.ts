import { messageOf } from '../../guardrails/errors.ts';
import { sleep } from '../environment.ts';
import { type Commit, isOutage, type SessionKey } from '../stores/store.ts';
import { toCommit } from './commit.ts';
import { Committer } from './committer.ts';
import type { Continuation } from './continuation.ts';
import { RunningEffects } from './effects.ts';
import { type Instant, Lease } from './lease.ts';
import type { PendingWork } from './pending-work.ts';
import type { Change, Services, Types } from './program.ts';
import { IncompatibleError } from './snapshot.ts';
import { isOutdated, loadState, newState, noSuchSession, type SessionState } from './state.ts';
import { step, type StepOptions, type Turn } from './step.ts';
import { Transaction } from './transaction.ts';
import type { Tree } from './tree.ts';

/** What a runner needs from its worker. */
export interface RunnerHost<T extends Types> {
  services: Services<T>;
  /** The heartbeat's timer is late, so something is keeping the event loop busy. */
  readonly isOverdue: boolean;
  /** Gives the runner one of the worker's slots, if it has room and the code that the session needs. */
  admit(runner: SessionRunner<T>, state: SessionState<T>): Promise<boolean>;
  turnOf(runner: SessionRunner<T>): Turn;
  /** The runner has stored a step, and goes on with that work. */
  stepped(runner: SessionRunner<T>, work: PendingWork): void;
  vacate(runner: SessionRunner<T>): void;
  evict(runner: SessionRunner<T>): void;
  /** A session that nobody holds needs a worker at that time. */
  remind(session: SessionKey, dueAt: number): void;
  failed(sessionId: string, error: unknown): void;
  deliverLate(sessionId: string, change: Change<T>): void;
}

interface Job<T extends Types> {
  change: Change<T>;
  /** Creates the session if there is none. */
  opens?: SessionKey;
  /** The effect whose result this is. */
  effectKey?: string;
  /** The effects whose results its last try took, which may include others that were ready. */
  taken?: string[];
  /** What its tries at one version found. At another, the same messages may be accepted. */
  refused?: Pick<StepOptions, 'refusals'> & { version: number };
  hasCaller?: boolean;
  isDone?: boolean;
  /** The sessions that its commit left mail for. */
  recipients?: string[];
}

/** A job whose transaction has settled. */
interface Settled<T extends Types> {
  job: Job<T>;
  tx: Transaction<T>;
  next: Continuation;
}

type Sent<T extends Types> = Settled<T> & { id: string; commit: Commit; sentAt: Instant };

const LONGEST_BACKOFF_MS = 1000;
const LONGEST_TIMER_MS = 2 ** 31;
const TRIES_A_TURN = 10;
/** So that a session which commits without pause cannot keep an error from its caller. */
const RECHECKS = 10;
const TRIES_WHILE_CLOSING = 3;
const WAITING = 'A session waits for the store.';

/**
 * One session while this process has something to do with it: step, commit, act, one job at a time.
 * Once it has no job, lease or effect it is evicted, and the session holds nothing in memory.
 */
export class SessionRunner<T extends Types> {
  readonly id: string;
  readonly #host: RunnerHost<T>;
  readonly #services: Services<T>;
  readonly #effects: RunningEffects<T>;
  readonly #lease: Lease;
  readonly #committer: Committer<Sent<T>>;
  #queue: Promise<unknown> = Promise.resolve();
  #jobs = 0;
  #state: SessionState<T> | undefined;
  /** As the latest step left it. Unlike `#state`, it is still here while that step's commit is in flight. */
  #tree: Tree | undefined;
  /** The store may hold a commit or a message that `#state` lacks. */
  #isBehind = false;
  #isWaking = false;
  #stopAlarm: (() => void) | undefined;

  constructor(id: string, host: RunnerHost<T>) {
    this.id = id;
    this.#host = host;
    this.#services = host.services;
    this.#lease = new Lease(host.services);
    this.#committer = new Committer(host.services, {
      landed: (sent) => this.#adopt(sent),
      landedWithoutReply: () => void this.wake(),
    });
    this.#effects = new RunningEffects(host.services, {
      deliver: async (effectKey) => {
        // SQLite is synchronous, so effects that never wait would starve the event loop's timers and sockets.
        if (host.isOverdue) await sleep(host.services.env, 0);
        const job: Job<T> = {
          effectKey,
          change: (tx) => this.#effects.applyResults(tx, effectKey, (job.taken = [])),
        };
        if (this.#effects.has(effectKey)) await this.applyWithRetry(job);
      },
      deliverLate: (change) => host.deliverLate(id, change),
      mayStart: (key) => this.#mayStart(key),
    });
  }

  /** Applies a caller's change. Resolves once it is stored, with the sessions that its commit left mail for. */
  async command(change: Change<T>, opens?: SessionKey): Promise<string[]> {
    const job: Job<T> = { change, opens, hasCaller: true };
    // Reload first. A rejected command never reaches the compare-and-set, so a stale cache would go unnoticed.
    this.#isBehind = true;
    // Counted as a job until after the `wake` below, so that this runner is not evicted and then used.
    this.#jobs++;
    try {
      await this.#enqueue(job);
      return job.recipients ?? [];
    } catch (error) {
      // The caller gets the error, but the reload, or a commit that did land, may have left work to do.
      if (this.#committer.isUnconfirmed || this.#lease.isHeld) void this.wake();
      throw error;
    } finally {
      this.#jobDone();
    }
  }

  /** Applies a change that has no caller to report to, such as an effect's result. It outlasts a store outage. */
  async applyWithRetry(job: Job<T>): Promise<void> {
    const { closing, env, logger } = this.#services;
    this.#jobs++;
    for (let tries = 1, triesWhileClosing = 0; ; tries++) {
      try {
        await this.#enqueue(job);
        break;
      } catch (error) {
        if (closing.aborted) triesWhileClosing++;
        if (!isOutage(error) || triesWhileClosing >= TRIES_WHILE_CLOSING) {
          this.#abandon(job, error);
          break;
        }
        if (tries === 1) logger.warn({ sessionId: this.id, error: messageOf(error) }, WAITING);
        await sleep(env, Math.min(50 * 2 ** tries, LONGEST_BACKOFF_MS));
      }
    }
    this.#jobDone();
  }

  /** Reloads the session, and does whatever is due. Calls that overlap share one step. */
  async wake(): Promise<void> {
    this.#isBehind = true;
    if (this.#isWaking) return;
    this.#isWaking = true;
    const change = (): void => {
      this.#isWaking = false;
      // A signal that came during the reload may be about a commit that the reload missed.
      if (this.#isBehind) void this.wake();
    };
    await this.applyWithRetry({ change });
    this.#isWaking = false;
  }

  /** Renews the lease while effects run, and notices deadlines, and the commits and mail whose signal was lost. */
  async heartbeat(): Promise<void> {
    if (!this.#lease.isHeld) return;
    const deadline = this.#state?.tree.work.deadlines[0];
    if (deadline && deadline.at <= this.#services.env.now()) void this.wake();
    if (!this.#lease.needsRenewal) return;
    const isCurrent = await this.#renew().catch(() => true);
    // A runner that gave up the lease during the renewal may have been evicted, and must stay idle.
    if (!isCurrent && this.#lease.isHeld) void this.wake();
  }

  #enqueue(job: Job<T>): Promise<void> {
    this.#jobs++;
    const done = this.#queue.then(() => this.#work(job)).finally(() => this.#jobDone());
    this.#queue = done.catch(() => {});
    return done;
  }

  #jobDone(): void {
    this.#jobs--;
    if (this.#jobs > 0 || this.#lease.isHeld || this.#effects.size > 0) return;
    this.#state = undefined;
    this.#host.evict(this);
  }

  /** After a lost race, reloads and applies the change again. */
  async #work(job: Job<T>): Promise<void> {
    try {
      if (this.#committer.isUnconfirmed) await this.#committer.confirm();
      for (let tries = 1; !job.isDone; tries++) {
        // An earlier commit has taken this result, or it is no longer wanted.
        if (job.effectKey && !this.#effects.has(job.effectKey)) return;
        await this.#attempt(job, { mayRecheck: tries <= RECHECKS });
        // SQLite is synchronous, so a commit that stayed stale would otherwise stop the whole process.
        if (tries % TRIES_A_TURN === 0) await sleep(this.#services.env, 0);
      }
    } finally {
      if (!this.#lease.isHeld) this.#host.vacate(this);
    }
  }

  async #attempt(job: Job<T>, { mayRecheck }: { mayRecheck: boolean }): Promise<void> {
    const state = await this.#currentState(job);
    this.#tree = state.tree;
    if (job.refused?.version !== state.version) job.refused = { version: state.version, refusals: new Map() };
    const { refusals } = job.refused;
    const isFree = !state.lease || state.lease.expired || state.lease.worker === this.#services.workerId;
    const misfit = this.#lease.isHeld
      ? undefined
      : state.program.misfit?.(this.#services, state.key, state.profile);
    const holdsLease = this.#lease.isHeld || (isFree && !misfit && (await this.#host.admit(this, state)));
    const tx = new Transaction(this.#services, state, holdsLease, this.#effects.telemetry);
    const isRunning = (key: string): boolean => this.#effects.has(key) && !job.taken?.includes(key);
    const turn = this.#host.turnOf(this);
    // A transaction changes the state in place, so the state is worthless unless its commit lands.
    const next = await step(tx, job.change, { turn, isRunning, refusals }).catch(async (error: unknown) => {
      if (tx.isDirty) this.#state = undefined;
      // The error may come from reading before and after another commit, or a failover. No compare-and-set
      // will catch that, so the step is tried again if the session has changed.
      if (mayRecheck && !isOutage(error) && (await isOutdated(this.#services, state))) return undefined;
      throw error;
    });
    if (!next) return void (this.#state = undefined);
    // The session stays due, for a worker whose code it fits. This one must not keep waking it.
    if (misfit && !tx.isDirty && (next.dueAt ?? Infinity) <= tx.now()) {
      this.#host.failed(this.id, new IncompatibleError(`Session "${this.id}"`, misfit));
    }

    const settled = { job, tx, next };
    // Taking or releasing the lease is worth a commit, even if nothing else has changed.
    const isLeaseChanged = holdsLease && (next.keepsLease ? !this.#lease.isHeld : state.lease !== undefined);
    if (!tx.isDirty && !isLeaseChanged) return this.#act(settled);
    this.#state = undefined;
    const id = this.#services.env.id();
    await this.#committer.send({
      ...settled,
      id,
      commit: { ...toCommit(tx, id, next), hasCaller: job.hasCaller },
      sentAt: this.#lease.now(),
    });
  }

  async #currentState({ opens }: Job<T>): Promise<SessionState<T>> {
    if (this.#state && this.#lease.isHeld && !this.#isBehind) return this.#state;
    const cached = this.#state;
    this.#state = undefined;
    this.#isBehind = false;
    const state = await loadState(this.#services, this.id, cached);
    if (state?.lease?.worker !== this.#services.workerId) this.#loseLease();
    if (state) return (this.#state = state);
    if (opens) return newState(this.#services, opens);
    throw noSuchSession(this.id);
  }

  /** Goes on from a commit that has landed. */
  #adopt(sent: Sent<T>): void {
    const { tx, next, commit, sentAt } = sent;
    const { state } = tx;
    const { workerId, env } = this.#services;
    Object.assign(state, { version: commit.version, snapshot: commit.snapshot, hasMail: false });
    if (tx.holdsLease) state.lease = next.keepsLease ? { worker: workerId, expired: false } : undefined;
    this.#state = env.isForgetful ? undefined : state;
    if (next.keepsLease) this.#lease.hold(sentAt);
    else this.#lease.drop();
    if (next.dueAt !== undefined && !state.lease) this.#host.remind(state.key, next.dueAt);
    for (const { to } of commit.sent) this.#host.remind(to, env.now());
    state.program.committed?.(tx);
    this.#act(sent);
    // The inbox may have held more than one page.
    if (commit.taken.length > 0 && tx.holdsLease) void this.wake();
  }

  /** Only now, with the intent stored, do effects start. */
  #act({ job, tx, next }: Settled<T>): void {
    job.isDone = true;
    job.recipients = tx.staged.sent.map(({ to }) => to.id);
    for (const key of job.taken ?? []) this.#effects.forget(key);
    this.#effects.follow(tx, next.starting, this.#lease.isHeld);
    this.#host.stepped(this, tx.tree.work);
    this.#setAlarm(this.#lease.isHeld ? tx.tree.work.deadlines[0]?.at : undefined);
  }

  /** No sweep finds a held session, and the heartbeat is too coarse for a timer that races an effect. */
  #setAlarm(at = Infinity): void {
    const { env } = this.#services;
    const inMs = at - env.now();
    this.#stopAlarm?.();
    this.#stopAlarm =
      inMs > 0 && inMs < LONGEST_TIMER_MS ? env.after(inMs, () => void this.wake()) : undefined;
  }

  /** False when the lease is lost, or the store has a commit or a message that this runner has not seen. */
  async #renew(): Promise<boolean> {
    const { store, workerId, leaseMs } = this.#services;
    const key = (this.#state ?? this.#effects.state)?.key;
    if (!key) return false;
    const sentAt = this.#lease.now();
    const stored = await store.renew(key, workerId, leaseMs);
    if (stored) this.#lease.renewed(sentAt);
    return stored !== undefined && stored.version === this.#state?.version && !stored.hasMail;
  }

  /** Whether this worker still holds the lease, and the tree still declares the effect. */
  #mayStart(key: string): boolean | Promise<boolean> {
    if (!this.#lease.isHeld) return false;
    const isDeclared = (): boolean => this.#tree?.work.effects.some((effect) => effect.key === key) ?? false;
    if (this.#lease.isFresh && !this.#isBehind && isDeclared()) return true;
    let isWanted = false;
    const change: Change<T> = async ({ holdsLease }) => {
      isWanted = holdsLease && isDeclared();
      if (isWanted && !(await this.#renew())) this.#isBehind = true;
    };
    this.#isBehind = true;
    // The process may freeze again while it awaits the store's reply, so the lease's age is checked once more.
    return this.applyWithRetry({ change }).then(() => isWanted && this.#mayStart(key));
  }

  #loseLease(): void {
    this.#lease.drop();
    this.#setAlarm();
    this.#effects.stopAllButWrites();
  }

  /** Leaves the session as it is stored. Its lease runs out, and a worker tries again. */
  #abandon(job: Job<T>, error: unknown): void {
    // Of results that shared a step, the last one taken is dropped. Any other is delivered again.
    const dropped = job.taken?.at(-1) ?? job.effectKey;
    if (dropped) this.#effects.forget(dropped);
    if (dropped !== job.effectKey) void this.applyWithRetry(Object.assign(job, { taken: undefined }));
    this.#state = undefined;
    this.#committer.giveUp();
    this.#loseLease();
    this.#host.vacate(this);
    this.#host.failed(this.id, error);
  }
}
