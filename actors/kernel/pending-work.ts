import type { AnyActorRef } from 'xstate';
import type { Blocker, EffectSpec, Meta } from '../../machines/meta.ts';

export interface Decision {
  name: string;
  needsLease: boolean;
  actor: AnyActorRef;
}

export interface Effect extends EffectSpec {
  actor: AnyActorRef;
}

export interface Deadline {
  at: number;
  actor: AnyActorRef;
}

const STATUSES = ['running', 'paused', 'waiting'] as const;

/** What the active states of a tree declare in their `meta`, gathered in one walk. */
export class PendingWork {
  /** The next one to make. A parent's goes before its children's. */
  decision: Decision | undefined;
  readonly effects: Effect[] = [];
  /** Earliest first. */
  readonly deadlines: Deadline[] = [];
  runId: string | undefined;
  /** The first that a state declares. */
  blockedOn: Blocker | undefined;
  readonly #statuses = new Set<Meta<unknown>['status']>();

  /** Of the active run. One region may wait while another works, and then the run is `running`. */
  get status(): 'running' | 'waiting' | 'paused' {
    if (this.decision || this.effects.length > 0) return 'running';
    return STATUSES.find((status) => this.#statuses.has(status)) ?? 'running';
  }

  /** Adds what one active state declares. */
  add(actor: AnyActorRef, meta: Meta<unknown>, context: unknown): void {
    this.runId ??= meta.run?.(context);
    const name = typeof meta.decision === 'function' ? meta.decision(context) : meta.decision;
    if (name) {
      const needsLease = typeof meta.needsLease === 'function' ? meta.needsLease(context) : meta.needsLease;
      this.decision ??= { name, needsLease: needsLease === true, actor };
    }
    const effect = meta.effect?.(context);
    if (effect) this.effects.push({ ...effect, key: `${this.runId} ${effect.name} ${effect.key}`, actor });
    const at = meta.deadline?.(context);
    if (at !== undefined) {
      this.deadlines.push({ at, actor });
      this.deadlines.sort((a, b) => a.at - b.at);
    }
    this.blockedOn ??= meta.blockedOn?.(context);
    this.#statuses.add(meta.status);
  }
}
