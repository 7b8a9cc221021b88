import type { Context } from '@opentelemetry/api';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import type { DeltaEvent } from '../api/events.ts';
import type { Transaction } from './transaction.ts';
import type { Effect } from './pending-work.ts';
import type { Services } from '../runs/services.ts';
import type { SessionState } from './state.ts';
import type { RunView } from '../runs/view.ts';

/** Applies an event to a tx. After a lost race it is applied again, to a fresh one. */
export type Change = (tx: Transaction) => void | Promise<void>;

/** What an effect starts from. It reads the state before its first `await`, since that moves on. */
export interface EffectContext {
  services: Services;
  agent: CompiledAgent;
  state: SessionState;
  run: RunView;
  controller: AbortController;
  /** The parent of its span. */
  telemetry: Context;
  latestState: () => SessionState;
  /** The effect in a later tx, if its state still stands and this worker may still speak for it. */
  findIn: (tx: Transaction) => Effect | undefined;
  mayStart: () => boolean | Promise<boolean>;
  deliverLate: (change: Change) => void;
  stream: (type: DeltaEvent['type'], text: string) => void;
}
