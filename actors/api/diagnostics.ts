import type { LanguageModelV4FunctionTool, LanguageModelV4Message } from '@ai-sdk/provider';
import type { TokenUsage } from '../../harness/models/call.ts';
import type { StoredEvent } from './events.ts';

/** `user` is a workflow's own machine, or one of its child machines. `source` then says which. */
export type MachineName =
  | 'session'
  | 'agentLoop'
  | 'toolCall'
  | 'approval'
  | 'retry'
  | 'fiber'
  | 'workflow'
  | 'user';

export interface MachineSource {
  workflow: string;
  /** The name of a child machine's actor. Absent for the workflow's own machine. */
  actor?: string;
}

/** A state. Its `id` is its path from the root, such as `planner.asking`; the root's is empty. */
export interface ChartState {
  id: string;
  key: string;
  final: boolean;
  /** Its child states are regions, which are all active at once. */
  parallel?: true;
  history?: 'shallow' | 'deep';
  /** The key of the child state that is entered first. */
  initial?: string;
  /** The actors that it invokes. */
  invokes: string[];
  states: ChartState[];
}

export interface ChartTransition {
  source: string;
  /** Absent when the state handles the event and stays. */
  target?: string;
  /** Empty for a transition that needs no event. */
  event: string;
  guard?: string;
}

export interface Chart {
  name: MachineName;
  source?: MachineSource;
  root: ChartState;
  transitions: ChartTransition[];
  /** The definition in XState's own JSON form, for the Stately inspector. */
  definition: string;
}

/** One actor entered a state. `actor` is its path in the tree, such as `loop/call.0/approval`. A user's is `machine`. */
export interface Move {
  actor: string;
  machine: MachineName;
  source?: MachineSource;
  /** Of a user's machine: the transitions that it took, one for each region that moved. */
  edges?: Pick<ChartTransition, 'source' | 'target'>[];
  /** Of one of Detent's machines: the eventless transitions that it took on the way to `state`, in order. */
  passed?: Pick<ChartTransition, 'source' | 'guard'>[];
  /** Of a call's actor. Absent if the call was made before the trace's `after`. */
  call?: { id: string; tool: string };
  /** Absent when the actor was stopped. Parallel regions are joined by commas. */
  state?: string;
}

/** One event that the tree took, and the moves that followed. It holds no message, argument or result. */
export interface TraceStep {
  /** Of the commit that it was part of. Several steps share one. */
  id: number;
  at: string;
  event: string;
  moves: Move[];
  /** Of the model calls that ended with this step. */
  usage?: TokenUsage[];
}

/** What the model was sent at one step, in the AI SDK's form, before a provider's package converted it. */
export interface Prompt {
  step: number;
  /** How many the run has so far. */
  steps: number;
  /** Where the step's reply lies among the ids of the run's events, and when it was stored. */
  id: number;
  at: string;
  /** As `provider:model`. */
  model: string;
  system: string;
  messages: LanguageModelV4Message[];
  tools: LanguageModelV4FunctionTool[];
  /** `none` when the model was asked to explain a guarded answer. */
  toolUse: 'auto' | 'none';
  usage: Omit<TokenUsage, 'model'>;
}

export type Observation =
  | { type: 'event'; agent: string; event: StoredEvent }
  | {
      type: 'model';
      agent: string;
      result: string;
      durationMs: number;
      model: string;
      inputTokens: number;
      cachedInputTokens: number;
      outputTokens: number;
      reasoningTokens: number;
      usd?: number;
    }
  | { type: 'commit'; result: 'committed' | 'stale' | 'failed'; durationMs: number };

/** Something of a stored run that this process's definitions no longer fit. */
export interface Misfit {
  /** Its state is gone, its waiting approval's tool has changed, or its agent or workflow is gone. */
  kind: 'incompatible' | 'superseded' | 'orphaned';
  runId: string;
  agent: string;
  requestId?: string;
  tool?: string;
  reason: string;
}

/** For looking inside. State names and actor paths may change in any release. */
export interface Diagnostics {
  machines(): Chart[];
  /** The path that the run took. With `follow` it goes on live until the run ends. */
  trace(
    runId: string,
    options?: { after?: number; follow?: boolean; signal?: AbortSignal },
  ): AsyncIterable<TraceStep>;
  /** Each reply ends a step, and the first is 1. Of a step that took several attempts, it gives the latest. */
  prompt(runId: string, step: number): Promise<Prompt>;
  /** What `detent verify` asks of each unfinished run. It changes nothing. */
  misfits(runId: string): Promise<Misfit[]>;
  /** Whether a commit could be made. `sessions` counts those that this process holds in memory. */
  health(): Promise<{ ok: boolean; store: 'sqlite' | 'redis'; error?: string; sessions: number }>;
  /** Hears what this process does, for metrics and logs. Returns what stops it. */
  observe(listener: (observation: Observation) => void): () => void;
}
