import { messageOf } from '../../guardrails/errors.ts';
import type { Change } from './program.ts';
import { RunningEffects } from './effects.ts';
import { sleep } from '../environment.ts';
import { toEvent } from '../journal/entries.ts';
import type { Commit } from '../stores/store.ts';
import { toCommit } from './commit.ts';
import { Committer } from './committer.ts';
import { Transaction } from './transaction.ts';
import { Lease } from './lease.ts';
import { type Outlook, outlookOf } from './continuation.ts';
import { deadlinesOf, effectsOf } from './pending-work.ts';
import { isOutage, observe, type Services } from '../runs/services.ts';
import { settle } from './settle.ts';
import { loadState, noSuchSession, type SessionState } from './state.ts';

/** What a resident needs from the host. */
export interface Residence {
  services: Services;
  /** The heartbeat's timer has not had its turn. */
  readonly isOverdue: boolean;
  /** Takes one of the worker's places, if it knows the agent and has room. */
  admit(resident: Resident, agent: string): boolean;
  vacate(resident: Resident): void;
  evict(resident: Resident): void;
  /** The session was left with nobody holding it, and needs a worker at that time. */
  leftDue(state: SessionState, dueAt: number): void;
  failed(sessionId: string, error: unknown): void;
  deliverLate(sessionId: string, change: Change): void;
}

interface Job {
  change: Change;
  /** Makes the session if there is none. */
  open?: () => SessionState;
  /** The effect whose result this is. */
  effectKey?: string;
  isCommitted?: boolean;
}

/** A job, applied and settled. */
interface Step {
  job: Job;
  tx: Transaction;
  outlook: Outlook;
  /** The keys of the effects that were in the tree before it. */
  inherited: ReadonlySet<string>;
}

/** A step whose commit was sent. */
interface Sent {
  id: string;
  commit: Commit;
  at: number;
  step: Step;
}

const LONGEST_BACKOFF_MS = 1000;
const TRIES_WHILE_CLOSING = 3;
const WAITING = 'A session waits for the store.';

/**
 * One session while this process has something to do with it: step, commit, act, one job at a time.
 * Once it has no job, lease or effect it is evicted, and the session holds nothing in memory.
 */
export class Resident {
  readonly id: string;
  readonly #home: Residence;
  readonly #services: Services;
  readonly #effects: RunningEffects;
  readonly #lease: Lease;
  readonly #committer: Committer<Sent>;
  #queue: Promise<unknown> = Promise.resolve();
  #jobs = 0;
  #state: SessionState | undefined;
  /** Another process has committed since the state was read. */
  #isBehind = false;
  #isNudged = false;

  constructor(id: string, home: Residence) {
    this.id = id;
    this.#home = home;
    this.#services = home.services;
    this.#lease = new Lease(home.services);
    this.#committer = new Committer(home.services, {
      stored: (sent) => this.#adopt(sent),
      storedAfterAll: () => void this.nudge(),
    });
    this.#effects = new RunningEffects(home.services, {
      deliver: async (effectKey, change) => {
        // On SQLite, a model and tools that never wait would keep the event loop from timers and sockets.
        if (home.isOverdue) await sleep(home.services.env, 0);
        if (this.#effects.has(effectKey)) await this.insist({ change, effectKey });
      },
      deliverLate: (change) => home.deliverLate(id, change),
      mayStart: (key) => this.#mayStart(key),
    });
  }

  /** Applies a caller's change. It is stored by the time this resolves. */
  async command(change: Change, open?: Job['open']): Promise<void> {
    // A refusal, or a change that does nothing, has no commit to show that the state in memory is old.
    this.#isBehind = true;
    // Counted until the nudge below, or this resident would be evicted and go on beside its successor.
    this.#jobs++;
    try {
      await this.#enqueue({ change, open });
    } catch (error) {
      // The caller hears of it, but what was just read, or a commit that did land, may need acting on.
      if (this.#committer.isInDoubt || this.#lease.isHeld) void this.nudge();
      throw error;
    } finally {
      this.#jobDone();
    }
  }

  /** Applies a change that has no caller to tell, and outlasts an outage of the store. */
  async insist(job: Job): Promise<void> {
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

  /** Looks at the session as it is stored, and does whatever is due. */
  async nudge(): Promise<void> {
    this.#isBehind = true;
    if (this.#isNudged) return;
    this.#isNudged = true;
    const change = (): void => {
      this.#isNudged = false;
      // A signal that came during the read may tell of a commit that the read missed.
      if (this.#isBehind) void this.nudge();
    };
    await this.insist({ change });
    this.#isNudged = false;
  }

  /** Keeps the lease while effects run, and notices what a lost signal would have told. */
  async heartbeat(): Promise<void> {
    if (!this.#lease.isHeld) return;
    const deadline = this.#state && deadlinesOf(this.#state.tree)[0];
    if (deadline && deadline.at <= this.#services.env.now()) void this.nudge();
    if (!this.#lease.needsRenewal) return;
    const isCurrent = await this.#renew().catch(() => true);
    // Without the lease it may have been evicted meanwhile.
    if (!isCurrent && this.#lease.isHeld) void this.nudge();
  }

  /** The deltas of the reply that is streaming now, joined. */
  get streamed(): RunningEffects['streamed'] {
    return this.#effects.streamed;
  }

  #enqueue(job: Job): Promise<void> {
    this.#jobs++;
    const done = this.#queue.then(() => this.#work(job)).finally(() => this.#jobDone());
    this.#queue = done.catch(() => {});
    return done;
  }

  #jobDone(): void {
    this.#jobs--;
    if (this.#jobs > 0 || this.#lease.isHeld || this.#effects.size > 0) return;
    this.#state = undefined;
    this.#home.evict(this);
  }

  /** On a lost race, reloads and applies the change again. */
  async #work(job: Job): Promise<void> {
    try {
      if (this.#committer.isInDoubt) await this.#committer.confirm();
      while (!job.isCommitted) await this.#step(job);
    } finally {
      if (!this.#lease.isHeld) this.#home.vacate(this);
    }
  }

  async #step(job: Job): Promise<void> {
    const state = await this.#currentState(job);
    const isFree = !state.lease || state.lease.expired || state.lease.worker === this.#services.workerId;
    const holdsLease = this.#lease.isHeld || (isFree && this.#home.admit(this, state.key.agent));
    const tx = new Transaction(this.#services, state, holdsLease);
    const inherited = new Set(effectsOf(state.tree).map(({ key }) => key));
    const orphans = new Set([...inherited].filter((key) => !this.#effects.has(key)));
    try {
      await job.change(tx);
      await settle(tx, orphans);
    } catch (error) {
      if (tx.isDirty) this.#state = undefined;
      throw error;
    }

    const outlook = outlookOf(tx, orphans);
    const step = { job, tx, outlook, inherited };
    const isLeaseChanged = holdsLease && (outlook.holds ? !this.#lease.isHeld : state.lease !== undefined);
    if (!tx.isDirty && !isLeaseChanged) return this.#finish(step);

    const id = this.#services.env.id();
    // The tx has changed it in place, so it is worthless unless the commit lands.
    this.#state = undefined;
    const commit = toCommit(tx, id, outlook);
    await this.#committer.send({ id, commit, at: tx.now(), step });
  }

  async #currentState({ open }: Job): Promise<SessionState> {
    if (this.#state && this.#lease.isHeld && !this.#isBehind) return this.#state;
    const earlier = this.#state;
    this.#state = undefined;
    this.#isBehind = false;
    const state = await loadState(this.#services, this.id, earlier);
    if (state?.lease?.worker !== this.#services.workerId) this.#loseLease();
    if (state) return (this.#state = state);
    if (open) return open();
    throw noSuchSession(this.id);
  }

  /** Goes on from a commit that has landed. */
  #adopt({ commit, at, step }: Sent): void {
    const { tx, outlook } = step;
    const { state } = tx;
    const { workerId, observers } = this.#services;
    state.version = commit.version;
    state.snapshot = commit.snapshot;
    if (tx.holdsLease) state.lease = outlook.holds ? { worker: workerId, expired: false } : undefined;
    state.view.forgetEndedRuns();
    this.#state = this.#services.env.isForgetful ? undefined : state;
    if (outlook.holds) this.#lease.hold(at);
    else this.#lease.drop();
    if (outlook.dueAt !== undefined && !state.lease) this.#home.leftDue(state, outlook.dueAt);
    for (const record of observers.size > 0 ? tx.entries : []) {
      const event = toEvent(record);
      if (event) observe(this.#services, { type: 'event', agent: state.key.agent, event });
    }
    this.#finish(step);
  }

  /** Only now, with the intent stored, do effects start. */
  #finish({ job, tx, outlook, inherited }: Step): void {
    job.isCommitted = true;
    if (job.effectKey) this.#effects.forget(job.effectKey);
    this.#effects.follow(tx.state, outlook.effects, {
      inherited,
      holds: this.#lease.isHeld,
      entries: tx.entries,
    });
  }

  /** False when the lease is lost, or another process has committed. */
  async #renew(): Promise<boolean> {
    const { store, env, workerId, leaseMs } = this.#services;
    const key = this.#state?.key ?? this.#effects.sessionKey;
    if (!key) return false;
    const at = env.now();
    const version = (await store.renew(key, workerId, leaseMs))?.version;
    if (version !== undefined) this.#lease.renewed(at);
    return version !== undefined && version === this.#state?.version;
  }

  /** Asked just before a tool runs, since this worker may have been frozen after it stored the intent. */
  #mayStart(key: string): boolean | Promise<boolean> {
    if (!this.#lease.isHeld) return false;
    if (this.#lease.isFresh && !this.#isBehind) return true;
    let isWanted = false;
    const change: Change = async ({ tree, holdsLease }) => {
      isWanted = holdsLease && effectsOf(tree).some((effect) => effect.key === key);
      if (isWanted && !(await this.#renew())) this.#isBehind = true;
    };
    this.#isBehind = true;
    // Asked again, since it may have been frozen once more before it heard the answer.
    return this.insist({ change }).then(() => isWanted && this.#mayStart(key));
  }

  #loseLease(): void {
    this.#lease.drop();
    this.#effects.stopRepeatable();
  }

  /** Leaves the session as it is stored. Its lease runs out, and a worker tries again. */
  #abandon(job: Job, error: unknown): void {
    if (job.effectKey) this.#effects.forget(job.effectKey);
    this.#state = undefined;
    this.#committer.giveUp();
    this.#loseLease();
    this.#home.vacate(this);
    this.#home.failed(this.id, error);
  }
}
