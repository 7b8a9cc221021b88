import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { sqliteStore } from 'detent/sqlite';
import type { InspectionEvent } from 'xstate';
import type { FinishedCall } from '../../actors/api/inputs.ts';
import type { Runtime } from '../../actors/api/runtime.ts';
import type { Run } from '../../actors/api/shapes.ts';
import { readJournal, toEvent } from '../../actors/journal/entries.ts';
import type { Commit, Connection } from '../../actors/stores/store.ts';
import type { Scenario } from '../tree/scenarios.ts';
import { AGENT, LEASE_MS, SESSION } from '../tree/vocabulary.ts';
import { Clock } from '../../actors/testing/clock.ts';
import type { Played, Question, Sighting } from './history.ts';

/** One process with the real runtime in it. It can be stopped dead between any two steps. */
export interface Worker {
  readonly runtime: Runtime;
  /** The sessions whose lease it holds. */
  readonly leases: ReadonlySet<string>;
  /** The crash point at which it stopped, if it did at one. */
  readonly diedAt: string | undefined;
  readonly isFrozen: boolean;
  start(concurrency?: number): Promise<void>;
  /** Nothing that it does reaches the world from now on, which cannot be told from `kill -9`. */
  freeze(): void;
  thaw(): void;
  /** A crash point. */
  pass(place: string): Promise<void>;
}

/** A call that a tool has begun, as the system behind the tool knows it. */
export interface Job {
  callId: string;
  runId: string;
  slot: number;
  inChild?: true;
  /** The tool has returned or thrown, or it is a read that nobody waits for any more. */
  isOver?: boolean;
  /** When its suspension times out. */
  until?: string;
  /** What was sent with `finishCall`. */
  sent?: { result: FinishedCall; played: Played };
}

export interface WorldOptions {
  strikeAt?: Point;
  inspect?: (event: InspectionEvent) => void;
}

/** An effect that has begun, and waits for a move to say how it ends. */
export interface Gate {
  kind: Question | 'tool' | 'reconcile' | 'onCancel';
  inChild?: true;
  /** What the tool returns in order to suspend. */
  suspension?: unknown;
  signal?: AbortSignal;
  slot?: number;
  callId?: string;
  isWrite?: boolean;
  resolve: (result: unknown) => void;
  reject: (error: Error) => void;
}

/** The n-th place that a worker passes during one move of a path. */
export interface Point {
  move: number;
  nth: number;
  place: string;
}

const MAX_TURNS = 500;
const EFFECTS: Record<string, string> = { tool: 'a tool', reconcile: 'reconcile', onCancel: 'onCancel' };

/** Everything outside the runtime: the store, the clock, the ledger, and whichever worker is alive. */
export class World {
  readonly scenario: Scenario;
  readonly inspect: WorldOptions['inspect'];
  readonly store = sqliteStore(':memory:');
  readonly clock = new Clock();
  readonly history: Sighting[] = [];
  /** What each call has truly done to the world. */
  readonly ledger = new Map<string, 'begun' | 'applied' | 'not applied'>();
  readonly jobs = new Map<string, Job>();
  readonly points: Point[] = [];

  worker: Worker;
  isUnattended = false;
  /** Oldest first, as the public API gave them at the last rest. */
  runs: Run[] = [];
  /** By session, the parent's first. */
  readonly snapshots = new Map<string, string>();
  /** The position of the move that is being played. */
  move = -1;
  /** Rises with each use of the store. */
  activity = 0;
  struck: { worker: Worker; point: Point } | undefined;

  readonly #strikeAt: Point | undefined;
  readonly #newWorker: (world: World) => Worker;
  readonly #everyGate: Gate[] = [];
  readonly #writes = new Set<Gate>();
  #gates: Gate[] = [];
  #provisional: { hasLanded?: true }[] = [];
  #ids = 0;

  constructor(scenario: Scenario, newWorker: (world: World) => Worker, options: WorldOptions) {
    this.#newWorker = newWorker;
    this.worker = newWorker(this);
    this.scenario = scenario;
    this.inspect = options.inspect;
    this.#strikeAt = options.strikeAt;
  }

  nextId(): string {
    return String(++this.#ids).padStart(16, '0');
  }

  /** Newest first. A write goes on when its signal is aborted, and anything else is dropped. */
  get gates(): Gate[] {
    return this.#gates.filter(({ signal, isWrite }) => isWrite || !signal?.aborted).reverse();
  }

  async waitAt<Result>(
    worker: Worker,
    effect: Omit<Gate, 'resolve' | 'reject'>,
    begin?: () => void,
  ): Promise<Result> {
    const what = EFFECTS[effect.kind] ?? 'the model';
    await worker.pass(`before ${what} is called`);
    // A worker that wakes up may waste a question, but what its tools do counts.
    if (worker === this.worker || effect.kind === 'tool') begin?.();
    const { promise, ...settlers } = Promise.withResolvers<unknown>();
    const gate = { ...effect, ...settlers };
    this.#everyGate.push(gate);
    if (worker === this.worker) this.#gates.push(gate);
    if (worker === this.worker && gate.isWrite) this.#writes.add(gate);
    try {
      return (await promise) as Result;
    } finally {
      this.#writes.delete(gate);
      this.#gates = this.#gates.filter((other) => other !== gate);
      await worker.pass(`after ${what} has answered`);
    }
  }

  addProvisional(sighting: Played | { type: 'rule threw'; hasLanded?: true }): void {
    this.history.push(sighting);
    this.#provisional.push(sighting);
  }

  /** Notes that a worker is at a place, and says whether this is where trouble strikes. It does so once. */
  strikes(worker: Worker, place: string): boolean {
    this.activity++;
    if (worker !== this.worker || worker.isFrozen || this.struck) return false;
    const nth = this.points.filter(({ move }) => move === this.move).length;
    const point = { move: this.move, nth, place };
    this.points.push(point);
    if (isDeepStrictEqual(point, this.#strikeAt)) this.struck = { worker, point };
    return this.struck !== undefined;
  }

  async noteCommit(store: Connection, { session, expectedVersion, snapshot }: Commit): Promise<void> {
    this.snapshots.set(session.id, snapshot);
    const inChild = session.id !== SESSION || undefined;
    for (const sighting of this.#provisional.splice(0)) sighting.hasLanded = true;
    for await (const entries of readJournal(store, session.id, expectedVersion)) {
      for (const event of entries.flatMap((entry) => toEvent(entry) ?? [])) {
        this.history.push({ type: 'committed', event, inChild });
        if (event.type === 'call.suspended') this.jobs.get(event.callId)!.until = event.until;
        if (event.type !== 'call.ended') continue;
        this.#gates = this.#gates.filter(({ callId }) => callId !== event.callId);
        const job = this.jobs.get(event.callId);
        if (job && !this.ledger.has(job.callId)) job.isOver = true;
      }
    }
  }

  /** Starts a worker, or with a concurrency of 0 a client, in place of the one before. */
  async replaceWorker(concurrency?: number): Promise<void> {
    this.#gates = [];
    this.#writes.clear();
    this.isUnattended = concurrency === 0;
    this.worker = this.#newWorker(this);
    await this.worker.start(concurrency);
  }

  /** Runs until nothing more happens by itself. Nothing here does real I/O, so one quiet turn shows that. */
  async quiet(): Promise<void> {
    for (let turns = 0, before = -1; this.clock.ringDue() || before !== this.activity; turns++) {
      if (turns > MAX_TURNS) throw new Error('The runtime never comes to rest.');
      before = this.activity;
      await nextTurn();
    }
  }

  /** Lets the runtime come to rest, replacing a worker that has died, and notes what its API says then. */
  async rest(): Promise<void> {
    await this.quiet();
    while (this.worker.isFrozen) {
      this.history.push({ type: 'died', where: this.worker.diedAt, leases: [...this.worker.leases] });
      this.#provisional = [];
      this.clock.now += LEASE_MS;
      await this.replaceWorker(this.isUnattended ? 0 : undefined);
      await this.quiet();
    }
    this.#provisional = [];
    const { runtime, leases } = this.worker;
    this.runs = (await runtime.list()).items.reverse();
    this.history.push({
      type: 'at rest',
      runs: this.runs,
      budgetUsed: (await runtime.guardrails(AGENT)).used.actions,
      inbox: this.scenario.child ? (await runtime.requests()).items.map(({ id }) => id) : [],
      isWorking: {
        parent: this.gates.some(({ inChild }) => !inChild),
        child: this.gates.some(({ inChild }) => inChild),
      },
      unreported: new Set(
        this.jobs.values().flatMap(({ callId, sent }) => (sent && !sent.played.hasLanded ? [callId] : [])),
      ),
      leases: [...leases],
      isWriting: this.#writes.size > 0,
      inMemory: (await runtime.diagnostics.health()).sessions,
      applied: new Set(this.ledger.keys().filter((callId) => this.ledger.get(callId) === 'applied')),
    });
  }

  /** Ends the model calls that still wait, since each holds a real timer. */
  dispose(): void {
    this.worker.freeze();
    this.struck?.worker.freeze();
    for (const { signal } of this.#everyGate) signal?.dispatchEvent(new Event('abort'));
  }
}
