// The kernel runs a tree of statecharts durably, and knows nothing of what they are for. It repeats one cycle:
//
//   step    send an event to the tree, and let the program's handlers answer until the tree rests (step.ts)
//   commit  store the snapshot and the new journal entries in one compare-and-set (commit.ts, committer.ts)
//   act     start the effects that the stored states declare; each result begins the next step (effects.ts)
//
// session-runner.ts is that cycle for one session, worker.ts holds a process's runners, and scheduler.ts finds
// the sessions that need one. This file is what a program, such as the agent loop, hands to the kernel.
import type { Context } from '@opentelemetry/api';
import type { AnyStateMachine } from 'xstate';
import type { Logger } from '../../harness/agent/logger.ts';
import type { Environment } from '../environment.ts';
import type { Fold } from '../journal/projection.ts';
import type { Commit, Connection, SessionKey } from '../stores/store.ts';
import type { Continuation } from './continuation.ts';
import type { EffectContext } from './effects.ts';
import type { Chart } from './snapshot.ts';
import type { SessionState } from './state.ts';
import type { Transaction } from './transaction.ts';
import type { Inspector } from './tree.ts';

/** The types that a program chooses. */
export interface Types {
  entry: { type: string };
  /** The control state: the fold of the journal that every step has at hand. It should stay small. */
  view: object;
  /** Facts about the session that seldom change, such as whose it is. Stored beside the snapshot. */
  profile: object;
  message: { type: string };
  services: object;
}

/** Steps a transaction. After a lost race it is applied again to a fresh one, so it must do nothing else. */
export type Change<T extends Types> = (tx: Transaction<T>) => void | Promise<void>;

/** The chart that names a handler decides the types of its actor and its fact. */
export type Handler<T extends Types, Subject = never> = (
  tx: Transaction<T>,
  subject: Subject,
) => void | Promise<void>;

export interface EffectHandler<T extends Types> {
  /** Folds that `run` reads. They are loaded before the commit that starts it. */
  needs?: (services: Services<T>) => Fold<object, T['entry']>[];
  /** Does the I/O, and gives the change that reports its result. */
  run: (context: EffectContext<T>, actor: never) => Promise<Change<T>>;
}

export interface Program<T extends Types> {
  /** Stored in the snapshot, so that any process knows which program reads it. */
  name: string;
  root: AnyStateMachine;
  /** Every chart of the tree, the root too. */
  charts: readonly Chart[];
  fold: Fold<T['view'], T['entry']>;
  newProfile(now: number): T['profile'];

  /** By `meta.decision`. Each gets the actor that waits for it, and must send it an event. */
  decisions: Record<string, Handler<T>>;
  /** By the type of the event that a chart emits. Each writes that fact to the journal. */
  facts: Record<string, Handler<T>>;
  /** By the name in `meta.effect`. */
  effects: Record<string, EffectHandler<T>>;
  /** Applies a message from outside. A `DetentError` refuses it, and goes back to its sender. */
  receive: Handler<T, T['message']>;

  /** Why this process's code has no place for what the session stores. It then takes commands, but not the lease. */
  misfit?(services: Services<T>, key: SessionKey, profile: T['profile']): string | undefined;
  /** False if this process lacks code that the session needs. The session is then left to other workers. */
  canRun?(services: Services<T>, state: SessionState<T>): Promise<boolean>;
  /** Why this worker cannot start the session's effects yet. It keeps the lease, and is woken to try again. */
  blockedOn?(tx: Transaction<T>): Continuation['blockedOn'];
  /** Adds what queries read, such as run rows and the feed, to a commit. */
  project?(tx: Transaction<T>, commit: Commit, next: Continuation): void;
  tracer?(): SessionTracer<T>;
  /** Called once a commit has landed, before its effects start. */
  committed?(tx: Transaction<T>): void;
}

/** Keeps the span that a session's effects nest under. */
export interface SessionTracer<T extends Types> {
  readonly context: Context;
  /** Called after each step, with whether this worker goes on holding the session. */
  follow(tx: Transaction<T>, keepsLease: boolean): void;
  end(): void;
}

/** What every part of one runtime shares. */
export type Services<T extends Types> = T['services'] & {
  workerId: string;
  leaseMs: number;
  store: Connection;
  env: Environment;
  logger: Logger;
  /** The program that a snapshot names, or with no name the one for that session's definition. */
  programFor(key: SessionKey, name?: string): Program<T>;
  onCommit(result: 'committed' | 'stale' | 'failed', durationMs: number): void;
  /** Aborted once the runtime has begun to close. */
  closing: AbortSignal;
  /** Aborted once its last effect has finished. */
  closed: AbortSignal;
  inspect?: Inspector;
};
