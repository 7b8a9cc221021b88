import type { Runtime } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import type { Connection } from '../../actors/stores/store.ts';
import { Clock } from './clock.ts';
import { Dice } from './dice.ts';

export const LEASE_MS = 2000;
/** Each but the last can delegate to the next. */
export const AGENTS = ['clerk', 'deputy', 'junior'];
export const WORKFLOW = 'errand';
/** Of each tool. */
export const TIMEOUT_MS = 3000;

/** Each fault's chance at every opportunity. A seed picks one of these, so seeds differ in kind. */
const CHANCES = {
  'lost request': [0, 0.01, 0.05],
  'lost commit reply': [0, 0.05, 0.2],
  'late commit': [0, 0.05, 0.2],
  'doubled commit': [0, 0.1],
  'lost post reply': [0, 0.2],
  'late post': [0, 0.2],
  'doubled post': [0, 0.5],
  'slow reply': [0, 0.02],
  'dropped wake-up': [0, 0.3, 1],
  'doubled wake-up': [0, 0.5],
  'dropped signal': [0, 0.3, 1],
  'doubled signal': [0, 0.5],
  'doubled command': [0.2, 0.6],
  'model error': [0, 0.2],
  crash: [0, 0.005, 0.02],
  freeze: [0, 0.01, 0.04],
  partition: [0, 0.004],
  drain: [0, 0.004],
};

export type Fault = keyof typeof CHANCES;
export const FAULTS = Object.keys(CHANCES) as Fault[];

/** A production runtime, in a process that can freeze or die. Nothing reaches it but through `after`. */
export interface Process {
  readonly world: World;
  readonly name: string;
  readonly runtime?: Runtime;
  readonly isAlive: boolean;
  readonly isDraining: boolean;
  readonly isCutOff: boolean;
  /** What it calls itself in a lease. */
  workerId: string | undefined;
  wake: ((sessionId: string) => Promise<void>) | undefined;
  readonly after: (ms: number, then: () => void) => () => void;
  sleep(ms: number): Promise<void>;
  /** Called wherever the process touches the world, since that is where a fault does harm. */
  temptFate(doing: string): void;
  drain(): Promise<void>;
}

/** One start of a tool, as the system behind it saw it. */
export interface Execution {
  callId: string;
  runId: string;
  tool: string;
  input: { usd: number };
  by: Process;
  /** The id of the journal's last entry at that moment. */
  version?: number;
  isApplied: boolean;
  isOver: boolean;
  /** After it had applied. */
  hasThrown?: boolean;
  /** What a tool that suspends has started. It goes on whatever becomes of the process. */
  job?: 'running' | 'ended' | 'acknowledged';
}

/** What the processes of one simulation share, and the truth that they are judged against. */
export class World {
  readonly clock = new Clock();
  readonly dice: Dice;
  readonly store: Connection;
  readonly budget: { actions: number; amounts: { usd: number } };
  readonly approvalTtlMs: number;
  /** The chance that a call starts a child run. */
  readonly delegating: number;
  /** The actors that the workflow invokes, and the least time that it takes. */
  readonly plan: [string, string, string];
  readonly errandMs: number;
  readonly processes: Process[] = [];
  readonly ledger: Execution[] = [];
  /** The calls whose `onCancel` was called. */
  readonly notified = new Set<string>();
  readonly story: string[] = [];
  readonly broken: string[] = [];
  /** The faults that struck and the outcomes that came of them. */
  readonly seen = new Set<string>();
  /** Called as a job ends, to send its result. */
  onJobEnded: (execution: Execution) => void = () => {};
  isCalm = false;
  isOver = false;
  readonly #chances: Map<Fault, number>;

  static async create(seed: number) {
    const logger = { info() {}, warn() {}, error() {} };
    const store = await sqliteStore(':memory:').connect({ logger, now: () => world.clock.now() });
    const world: World = new World(new Dice(seed), store);
    return world;
  }

  private constructor(dice: Dice, store: Connection) {
    this.dice = dice;
    this.store = store;
    this.budget = { actions: dice.pick([2, 5, 10, 100]), amounts: { usd: dice.pick([40, 1000]) } };
    this.approvalTtlMs = dice.pick([3000, 3_600_000]);
    this.delegating = dice.pick([0, 0.1, 0.2]);
    this.plan = [
      dice.pick(['look', 'book', 'refund']),
      dice.pick(['note', 'put', 'deputy']),
      dice.pick(['pay', 'deploy']),
    ];
    if (dice.chance(0.5)) this.plan.reverse();
    this.errandMs = dice.pick([8000, 60_000]);
    this.#chances = new Map(FAULTS.map((fault) => [fault, dice.pick(CHANCES[fault])]));
  }

  strikes(fault: Fault, where: string) {
    if (this.isCalm || !this.dice.chance(this.#chances.get(fault)!)) return false;
    this.seen.add(fault);
    this.tell(`${fault}: ${where}`);
    return true;
  }

  tell(line: string) {
    this.story.push(`${String(this.clock.elapsedMs).padStart(6)} ${line}`);
  }

  require(holds: unknown, otherwise: string) {
    if (holds) return;
    this.broken.push(otherwise);
    this.tell(`BROKEN ${otherwise}`);
  }

  executionsOf(callId: string) {
    return this.ledger.filter((execution) => execution.callId === callId);
  }

  isApplied(callId: string) {
    return this.executionsOf(callId).some(({ isApplied }) => isApplied);
  }
}
