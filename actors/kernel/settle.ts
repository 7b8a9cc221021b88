// After an event, the tree is driven until it waits for something outside this transaction.
import type { AnyActorRef, EventObject } from 'xstate';
import type { KernelEvent } from '../../machines/meta.ts';
import type { Decision } from './pending-work.ts';
import type { Handler, Types } from './program.ts';
import type { Transaction } from './transaction.ts';
import type { Tree } from './tree.ts';

export type Task =
  | { fact: EventObject }
  | { decision: Decision }
  | { actor: AnyActorRef; event: KernelEvent };

export interface Conditions {
  now: number;
  /** This worker holds the lease, and is able to run what a decision starts. */
  mayStartWork: boolean;
  /** This worker holds the lease, and is giving the session up, as it does at a shutdown. */
  isClosing: boolean;
  /** The keys of the effects that the stored tree declares, and that this worker is not running. */
  orphans: ReadonlySet<string>;
}

const MAX_DECISIONS = 10_000;

/** What to do next, until the tree rests. The caller performs each task before it asks for another. */
export function* tasksToRest(
  tree: Tree,
  { now, mayStartWork, isClosing, orphans }: Conditions,
): Generator<Task> {
  if (mayStartWork) {
    // Recovery has no path of its own. If the snapshot says that an effect is in flight and the lease's
    // holder is not running it, its worker died, and the chart decides what follows.
    for (const { key, actor } of tree.work.effects) {
      if (orphans.has(key)) yield { actor, event: { type: 'lost', loss: 'crash', at: now } };
    }
    for (const { at, actor } of tree.work.deadlines) {
      if (at <= now) yield { actor, event: { type: 'deadline', at: now } };
    }
  }
  for (let count = 0; ; count++) {
    yield* factsOf(tree);
    const { decision } = tree.work;
    if (!decision || (decision.needsLease && !mayStartWork)) break;
    if (count === MAX_DECISIONS) throw new Error(`The charts never come to rest: "${decision.name}" recurs.`);
    yield { decision };
  }
  if (!isClosing) return;
  // A chart that takes `interrupt` leaves its effect to the next worker. The others are waited for.
  for (const { key, actor } of tree.work.effects) {
    if (!orphans.has(key)) yield { actor, event: { type: 'interrupt' } };
  }
  yield* factsOf(tree);
}

function* factsOf({ facts }: Tree): Generator<Task> {
  for (let fact = facts.shift(); fact; fact = facts.shift()) yield { fact };
}

/** Performs those tasks with the program's handlers. */
export async function settle<T extends Types>(tx: Transaction<T>, conditions: Conditions): Promise<void> {
  const { facts, decisions } = tx.state.program;
  const run = (
    handlers: Record<string, Handler<T>>,
    name: string,
    subject: unknown,
  ): void | Promise<void> => {
    const handler = handlers[name];
    if (!handler) throw new Error(`The program has no handler for "${name}".`);
    return handler(tx, subject as never);
  };
  for (const task of tasksToRest(tx.tree, conditions)) {
    if ('fact' in task) await run(facts, task.fact.type, task.fact);
    else if ('decision' in task) await run(decisions, task.decision.name, task.decision.actor);
    else tx.trySend(task.actor, task.event);
  }
}

/** Makes only the decisions that start nothing, which any process may. */
export function settleWithoutEffects<T extends Types>(tx: Transaction<T>): Promise<void> {
  return settle(tx, { now: tx.now(), mayStartWork: false, isClosing: false, orphans: new Set() });
}
