export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** `low` runs freely, `mid` counts on the daily budget, `high` always needs a person. */
export type Tier = 'low' | 'mid' | 'high';

export type Effect = 'write' | 'process' | 'network' | 'long-running';

/** How a call ended. An open set: later releases may add to it. */
export type Outcome =
  | 'pending'
  | 'succeeded'
  | 'failed'
  | 'timed_out'
  | 'invalid'
  | 'denied'
  | 'blocked'
  | 'rejected'
  | 'expired'
  | 'superseded'
  | 'simulated'
  | 'cancelled'
  | 'unknown';

/** A value as it comes back from the journal, where a `Date` is text. */
export type AsJson<Value> = Value extends { toJSON(): infer Text }
  ? Text
  : Value extends object
    ? { [Key in keyof Value]: AsJson<Value[Key]> }
    : Value;

/** Whose session this is. Fixed when the session opens, and never shown to the model. */
export interface Scope {
  tenant?: string;
  context?: Json;
}

/** The context of a session whose agent has no schema for it. */
export type AnyContext = Json | undefined;

/** Something that has a `Scope`, in a session whose context has this type. */
export type WithContext<Scoped, Context> = [AnyContext] extends [Context]
  ? Scoped
  : Omit<Scoped, 'context'> & { context: Context };

/** A frozen call, as Policy and its rules see it. */
export interface PolicyCall extends Scope {
  tool: string;
  input: JsonObject;
  tier: Tier;
  effects: readonly Effect[];
  readOnly: boolean;
  workspaceBound: boolean;
}

/** A rule matches a call when all of `tool`, `effects` and `when` that it gives do. */
export interface Rule<Context = AnyContext> {
  /** A tool's name, or a glob such as `github_*`. */
  tool?: string;
  /** Matches a call that has any of these. */
  effects?: readonly Effect[];
  when?(call: WithContext<PolicyCall, Context>): boolean;
  decision: 'allow' | 'ask' | 'deny';
  reason?: string;
  /** Of an `ask` rule: who must agree. */
  approval?: ApprovalRule | ((call: WithContext<PolicyCall, Context>) => ApprovalRule | undefined);
  /** Of an `allow` rule: it holds even after the session has read untrusted content. */
  afterUntrusted?: boolean;
}

/** Whom a call asks, if its tier or a rule makes it ask. */
export interface ApprovalRule {
  /** How many different people must approve. 1 by default. */
  quorum?: number;
  /** Each must hold one of these. */
  roles?: readonly string[];
  /** Whoever started the run may not answer. */
  notStarter?: boolean;
  /** After that long, those roles are eligible too. */
  escalate?: { afterMs: number; roles: readonly string[] };
}

/** What an agent may change for one tenant in one calendar day. */
export interface Budget {
  /** How many `mid` and `high` calls that are not `readOnly`. 100 by default. */
  actions?: number;
  /** Caps on what tools declare with `spends`, such as `{ usd: 500 }`. */
  amounts?: Record<string, number>;
  /** An IANA name. UTC by default. */
  timeZone?: string;
}

export interface Goal {
  id: string;
  text: string;
  status: 'open' | 'covered' | 'simulated' | 'answered' | 'dropped';
  evidence: string[];
  reason?: string;
  /** Who declared it. Dropping a caller's goal makes the answer guarded. */
  source: 'caller' | 'planner';
  /** The only tool whose evidence can cover it. */
  requires?: string;
  /** How much evidence there was when it was set. None of that meets `requires`. */
  evidenceBefore?: number;
}

/** One line for each call that could change something. Detent writes it, never the model. */
export interface ReceiptLine {
  callId: string;
  tool: string;
  tier: Tier;
  outcome: Outcome;
  mayHaveApplied?: true;
  evidenceId?: string;
  input?: Json;
  approvedBy?: string[];
  edited?: true;
  /** The child run that made the call, and that holds its evidence. */
  runId?: string;
}

export type GuardReason =
  | 'policy_denied'
  | 'budget_exhausted'
  | 'recovery_exhausted'
  | 'step_limit'
  | 'token_limit'
  | 'cost_limit'
  | 'no_progress'
  | 'goals_open'
  | 'reflection_missing'
  | 'evaluation_failed'
  | 'goal_dropped';
