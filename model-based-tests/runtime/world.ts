import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { sqliteStore } from 'detent/sqlite';
import type { InspectionEvent } from 'xstate';
import type { Run } from '../../actors/api/shapes.ts';
import { readJournal, toEvent } from '../../actors/journal/entries.ts';
import type { Commit, Connection } from '../../actors/stores/store.ts';
import type { Scenario } from '../tree/scenarios.ts';
import { AGENT } from './agent.ts';
import { Clock } from '../../actors/testing/clock.ts';
import type { Played, Question, Sighting } from './history.ts';
import { LEASE_MS, Worker } from './worker.ts';

/** An effect that has begun, and waits for a move to say how it ends. */
export interface Gate {
  kind: Question | 'tool' | 'reconcile';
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

/** Everything outside the runtime: the store, the clock, the ledger, and whichever worker is alive. */
export class World {
  readonly scenario: Scenario;
  readonly inspect: ((event: InspectionEvent) => void) | undefined;
  readonly store = sqliteStore(':memory:');
  readonly clock = new Clock();
  readonly history: Sighting[] = [];
  /** What each call has truly done to the world. */
  readonly ledger = new Map<string, 'begun' | 'applied' | 'not applied'>();
  readonly points: Point[] = [];

  worker = new Worker(this);
  isUnattended = false;
  /** Oldest first, as the public API gave them at the last rest. */
  runs: Run[] = [];
  snapshot = '';
  /** The position of the move that is being played. */
  move = -1;
  /** Rises with each use of the store. */
  activity = 0;
  struck: { worker: Worker; point: Point } | undefined;

  readonly #strikeAt: Point | undefined;
  readonly #everyGate: Gate[] = [];
  #gates: Gate[] = [];
  #provisional: { hasLanded?: true }[] = [];
  #ids = 0;

  constructor(scenario: Scenario, options: { strikeAt?: Point; inspect?: World['inspect'] }) {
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
    const what = effect.kind === 'tool' ? 'a tool' : effect.kind === 'reconcile' ? 'reconcile' : 'the model';
    await worker.pass(`before ${what} is called`);
    // A worker that wakes up may waste a question, but what its tools do counts.
    if (worker === this.worker || effect.kind === 'tool') begin?.();
    const { promise, ...settlers } = Promise.withResolvers<unknown>();
    const gate = { ...effect, ...settlers };
    this.#everyGate.push(gate);
    if (worker === this.worker) this.#gates.push(gate);
    try {
      return (await promise) as Result;
    } finally {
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
    this.snapshot = snapshot;
    for (const sighting of this.#provisional.splice(0)) sighting.hasLanded = true;
    for await (const entries of readJournal(store, session.id, expectedVersion)) {
      for (const event of entries.flatMap((entry) => toEvent(entry) ?? [])) {
        this.history.push({ type: 'committed', event });
        if (event.type === 'call.ended')
          this.#gates = this.#gates.filter(({ callId }) => callId !== event.callId);
      }
    }
  }

  /** Starts a worker, or with a concurrency of 0 a client, in place of the one before. */
  async replaceWorker(concurrency?: number): Promise<void> {
    this.#gates = [];
    this.isUnattended = concurrency === 0;
    this.worker = new Worker(this);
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
      const { diedAt: where, holdsLease: heldLease } = this.worker;
      this.history.push({ type: 'died', where, heldLease });
      this.#provisional = [];
      this.clock.now += LEASE_MS;
      await this.replaceWorker(this.isUnattended ? 0 : undefined);
      await this.quiet();
    }
    this.#provisional = [];
    const { runtime } = this.worker;
    this.runs = (await runtime.list()).items.reverse();
    this.history.push({
      type: 'at rest',
      runs: this.runs,
      budgetUsed: (await runtime.guardrails(AGENT)).used.actions,
      isWorking: this.gates.length > 0,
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
