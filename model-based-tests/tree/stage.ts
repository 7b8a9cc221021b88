import type { AnyActorRef, AnyTransitionDefinition } from 'xstate';
import { agentProgram } from '../../actors/agent/program.ts';
import { type CallActor, callsIn } from '../../actors/calls/call.ts';
import { toPersisted, toStored } from '../../actors/kernel/snapshot.ts';
import { type EventFor, Tree } from '../../actors/kernel/tree.ts';
import { findLoop, type LoopActor, sessionOf } from '../../actors/runs/active-run.ts';
import type { LoopEvent } from '../../machines/agent-loop-types.ts';
import type { Write } from '../../machines/batch.ts';
import { recordingInto } from '../graph/definitions.ts';
import type { Scenario } from './scenarios.ts';
import type { ToolName } from './vocabulary.ts';

/** What truly happened to a call that has no evidence yet, whatever the machines believe. */
export interface CallFacts {
  id: string;
  slot: number;
  tool: ToolName;
  /** As frozen, or as a person edited it. */
  digest: string;
  attempts: number;
  /** Present once a person was asked, with the doubt that they were shown. */
  asked?: { doubt?: string };
  isApproved?: true;
  /** Of a call that needs two people: the eligible ones who have approved its present arguments. */
  approvers?: string[];
  isEscalated?: true;
  /** Its `execute` has begun on a worker that is alive, and has not returned. */
  isExecuting?: boolean;
  result?: 'nothing applied' | 'threw' | 'terminal';
  /** What `finishCall` gave. */
  given?: 'succeeded' | 'failed';
  hasReturned?: true;
  /** Its tool's `onCancel` has been started. */
  isNotified?: true;
}

export interface RunFacts {
  calls: CallFacts[];
  /** The writes of the latest reply that have ended, while it still has open calls. */
  endedWrites: (Write & { slot: number })[];
  replies: number;
  rounds: number;
  /** Calls that ended as the one before them did. */
  repeats: { of: string; count: number };
  doubts: Partial<Record<ToolName, string>>;
  rejected: string[];
  goal?: 'open' | 'dropped';
  owesReflection?: boolean;
  /** A steer or a correction came after the model was last asked. */
  hasUnseenNews?: boolean;
  isTerminal?: true;
  isCancelled?: true;
}

/** What the store, the journal and the world would hold beside the tree. */
export interface Facts {
  now: number;
  runs: number;
  spent: number;
  /** How many more crashes and hangs may happen. */
  lossesLeft: number;
  isUnattended?: boolean;
  isCrowded?: boolean;
  /** A write that ended with no result of its own, so that one may yet arrive. */
  late?: { slot: number; tool: ToolName; outcome: string };
  /** A call has changed something, or may have. */
  hasMutated?: boolean;
  /** The session, or one of its family, has read untrusted content. */
  isTainted?: boolean;
  /** It was compacted after that. */
  isTaintCompacted?: boolean;
  /** One of a child's writes did not succeed. */
  hasSetback?: boolean;
  /** How the latest run ended. */
  ending?: string;
  run: RunFacts;
}

export interface Situation {
  /** As the store would hold it. */
  tree: string;
  facts: Facts;
  child?: Situation;
  /** No run is active or queued. */
  isIdle: boolean;
  /** The promise that the last move broke. */
  broken?: string;
}

export function newRun({ hasGoal }: Scenario): RunFacts {
  const goal = hasGoal && 'open';
  return {
    calls: [],
    endedWrites: [],
    replies: 0,
    rounds: 0,
    repeats: { of: '', count: 0 },
    doubts: {},
    rejected: [],
    goal,
  };
}

export const stored = (tree: Tree) => JSON.stringify(toStored(tree.root, agentProgram.charts));

export function newSituation(scenario: Scenario, now = 0): Situation {
  const facts = { now, runs: 0, spent: 0, lossesLeft: scenario.losses, run: newRun(scenario) };
  return { tree: stored(new Tree(agentProgram.root)), isIdle: true, facts };
}

/** One situation, restored into live actors so that one move can be played on it. */
export class Stage {
  readonly scenario: Scenario;
  readonly tree: Tree;
  readonly facts: Facts;
  /** The session of the run that a call of `helper` started. */
  child: Stage | undefined;
  readonly #taken: Set<AnyTransitionDefinition>;

  // What the move hands to the decisions that follow it.
  reply: Omit<Extract<LoopEvent, { type: 'normalized' }>, 'type'> | undefined;
  /** The move may have spent the last attempt at something. */
  mayBeLastStraw = false;
  readonly allowed = new Set<string>();
  /** What the move has told the child to do. */
  readonly mail: ('start' | 'pause' | 'resume' | 'cancel')[] = [];
  /** How calls and runs ended during the move, in parent and child. */
  readonly endings: string[];

  constructor(
    scenario: Scenario,
    situation: Situation,
    taken = new Set<AnyTransitionDefinition>(),
    endings: string[] = [],
  ) {
    this.scenario = scenario;
    this.endings = endings;
    this.#taken = taken;
    const persisted = toPersisted(JSON.parse(situation.tree), agentProgram.charts, 'The tree');
    this.tree = new Tree(agentProgram.root, persisted, recordingInto(taken));
    this.facts = structuredClone(situation.facts);
    if (situation.child) this.openChild(situation.child);
  }

  openChild(situation = newSituation(this.scenario.child!, this.facts.now)): Stage {
    return (this.child = new Stage(this.scenario.child!, situation, this.#taken, this.endings));
  }

  get isChild(): boolean {
    return this.scenario.isChild === true;
  }

  get isIdle(): boolean {
    return this.tree.work.runId === undefined;
  }

  get run(): RunFacts {
    return this.facts.run;
  }

  get loop(): LoopActor {
    const loop = findLoop(this.tree);
    if (!loop) throw new Error('The session has no active run.');
    return loop;
  }

  get session() {
    return sessionOf(this.tree);
  }

  get calls() {
    return callsIn(this.tree);
  }

  factsOf(call: CallActor | string): CallFacts {
    const id = typeof call === 'string' ? call : call.getSnapshot().context.id;
    const found = this.run.calls.find((each) => each.id === id);
    if (!found) throw new Error(`P5: ${id} already has its result.`);
    return found;
  }

  send<Target extends AnyActorRef>(
    target: Target | undefined,
    event: EventFor<Target> & { type: string },
  ): void {
    if (!target || this.tree.send(target, event) === undefined)
      throw new Error(`The tree refused "${event.type}".`);
  }
}
