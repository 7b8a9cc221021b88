// How handlers reach the session's active run: its actor, its view and its definition.
import type { ActorRefFrom } from 'xstate';
import { cloneJson } from '../../guardrails/json.ts';
import type { Scope } from '../../guardrails/types.ts';
import { clip } from '../../guardrails/wording.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import type { agentLoop } from '../../machines/agent-loop.ts';
import type { session } from '../../machines/session.ts';
import { childrenOf, type Tree } from '../kernel/tree.ts';
import {
  agentNamed,
  type Caller,
  definitionNamed,
  type Services,
  type SessionState,
  type Transaction,
} from './services.ts';
import type { RunView } from './view.ts';

export type SessionActor = ActorRefFrom<typeof session>;
export type LoopActor = ActorRefFrom<typeof agentLoop>;

/** A transaction, or the context of an effect. */
export interface InSession {
  services: Services;
  state: SessionState;
}

const ERROR_CHARS = 1000;

export function missing(what: string): never {
  throw new Error(`The session has no ${what}, though its state needs one.`);
}

export function sessionOf(tree: Tree): SessionActor {
  return tree.root as SessionActor;
}

export function findLoop(tree: Tree): LoopActor | undefined {
  return childrenOf(tree.root).loop as LoopActor | undefined;
}

export function loopOf({ state }: InSession): LoopActor {
  return findLoop(state.tree) ?? missing('loop');
}

export function activeRun({ state }: Pick<InSession, 'state'>): RunView {
  return state.control.view.runs.get(state.tree.work.runId ?? '') ?? missing('active run');
}

export function agentOf({ services, state }: InSession): CompiledAgent {
  return agentNamed(services, state.key.agent);
}

/** The session's agent or workflow. Code that serves both programs uses this, and not `agentOf`. */
export function callerOf({ services, state }: InSession): Caller {
  return definitionNamed(services, state.key.agent);
}

/** A copy, since it goes to the user's code. */
export function scopeOf({ key, profile }: SessionState): Scope {
  return {
    tenant: key.tenant,
    context: profile.context === undefined ? undefined : cloneJson(profile.context),
  };
}

/** Ends the run as Terminal. The message is kept in the snapshot, so it is bounded. */
export function failRun(tx: Transaction, code: string, message: string): void {
  tx.send(loopOf(tx), { type: 'fail', error: { code, message: clip(message, ERROR_CHARS) } });
}
