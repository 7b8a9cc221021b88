import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { AsJson, Json } from '../../guardrails/types.ts';
import type { Agent } from '../../harness/agent/agent.ts';
import type { Logger } from '../../harness/agent/logger.ts';
import type { Store } from '../stores/store.ts';
import type { Diagnostics } from './diagnostics.ts';
import type { RunEvent, StoredEvent } from './events.ts';
import type {
  Erasure,
  FinishedCall,
  ForkOptions,
  GuardrailsPatch,
  Reply,
  RequestFilter,
  RunFilter,
  SendOptions,
  SessionFilter,
  StartOptions,
  Steer,
  WaitOptions,
} from './inputs.ts';
import type { Limits } from './limits.ts';
import type { Schedule, ScheduleInfo } from './schedules.ts';
import type {
  AgentInfo,
  Evidence,
  Guardrails,
  Message,
  Page,
  PluginInfo,
  Request,
  Run,
  Session,
  SessionExport,
  ToolInfo,
  WorkflowInfo,
} from './shapes.ts';
import type { Webhook } from './webhooks.ts';
import type { Workflow } from './workflow.ts';

/** An XState inspection observer, such as the `inspect` of a Stately inspector. */
export type Inspect = ((event: never) => void) | { next?: (event: never) => void };

export interface RuntimeOptions {
  agents: readonly Agent[];
  workflows?: readonly Workflow[];
  store: Store;
  /** Each starts a run at every tick of a cron expression, once among all workers. */
  schedules?: readonly Schedule[];
  /** Each is sent the feed, signed, in order and at least once. */
  webhooks?: readonly Webhook[];
  /** How many sessions this process works on at once. 256 by default; 0 makes a client that runs no effects. */
  concurrency?: number;
  /** How long after a worker dies another may take its sessions. 10 s by default. */
  leaseMs?: number;
  /** Deletes a session once it has had no run for this long. By default nothing is deleted. */
  retentionMs?: number;
  limits?: Partial<Limits>;
  /** By default, warnings and errors go to stderr. */
  logger?: Logger;
  /** Sees the live actors. They hold ids, counts and digests, and no message, argument or result. */
  inspect?: Inspect;
}

/** A runtime that has `workflows` needs no `agents`. */
export type GivenOptions = Omit<RuntimeOptions, 'agents'> & Partial<Pick<RuntimeOptions, 'agents'>>;

/** `object` admits a value whose type is an interface, which `Json` alone does not. */
type Input = Json | object;

/** Read off the machine's snapshot, so that these types need none of XState's. */
type MachineOutput<Definition> = Definition extends {
  machine: { getInitialSnapshot(...args: never[]): infer Snapshot };
}
  ? Extract<Snapshot, { status: 'done'; output: unknown }>['output']
  : unknown;

/** A run whose `object` has the type of an agent's `output` schema, or of the output that a workflow's machine declares. */
export type RunOf<Definition> = Definition extends { output: infer Schema extends StandardSchemaV1 }
  ? Omit<Run, 'object'> & { object?: AsJson<StandardSchemaV1.InferOutput<Schema>> }
  : unknown extends MachineOutput<Definition>
    ? Run
    : Omit<Run, 'object'> & { object?: AsJson<MachineOutput<Definition>> };

type OptionsOf<Definition> = Definition extends { context: infer Schema extends StandardSchemaV1 }
  ? Omit<StartOptions, 'context'> & { context?: StandardSchemaV1.InferInput<Schema> }
  : StartOptions;

/** Every method works from any process that shares the store. Misuse throws a `DetentError`. */
export interface Runtime {
  /** With the definition in place of its name, the `context` option and `run.object` are typed. */
  start<Definition extends Agent | Workflow>(
    agent: Definition,
    input?: Input,
    options?: OptionsOf<Definition>,
  ): Promise<RunOf<Definition>>;
  /** Returns the run once it is stored. The same `id` again returns the same run. An agent's input is text or a list of text and file parts, and a workflow's any JSON. */
  start(agent: string, input?: Input, options?: StartOptions): Promise<Run>;
  /** Returns the run once it is neither `queued` nor `running`. An abort rejects, and cancels nothing. */
  wait(runId: string, options?: WaitOptions & { signal?: AbortSignal }): Promise<Run>;
  /** With the definition in place of its name, the `context` option and `run.object` are typed. */
  run<Definition extends Agent | Workflow>(
    agent: Definition,
    input?: Input,
    options?: OptionsOf<Definition> & WaitOptions & { signal?: AbortSignal },
  ): Promise<RunOf<Definition>>;
  /** `start`, then `wait`. */
  run(
    agent: string,
    input?: Input,
    options?: StartOptions & WaitOptions & { signal?: AbortSignal },
  ): Promise<Run>;
  get(runId: string): Promise<Run>;
  /** Newest first. */
  list(filter?: RunFilter): Promise<Page<Run>>;

  /** Everything that waits for a person, oldest first. `total` counts all that match. */
  requests(filter?: RequestFilter): Promise<Page<Request> & { total: number }>;
  /**
   * The same reply again succeeds and does nothing. A different or late one is a `conflict`. A call that ended as
   * `unknown` has no request, and takes a `resolve` under its own id.
   */
  respond(runId: string, requestId: string, reply: Reply): Promise<Run>;
  /** Gives a suspended call its result, even an early or a late one. Another result for the same call is a `conflict`. */
  finishCall(runId: string, callId: string, result: FinishedCall): Promise<Run>;
  /** Gives a workflow an event. One that its state cannot take is a `conflict`, unless it is deferred. */
  send<Event extends { type: string }>(runId: string, event: Event, options?: SendOptions): Promise<Run>;
  /** Adds a message or goals to the next Planner step, and supersedes the approvals that wait. */
  steer(runId: string, steer: Steer): Promise<Run>;
  /** Takes hold at the next boundary between steps. */
  pause(runId: string): Promise<Run>;
  resume(runId: string): Promise<Run>;
  /** A write in flight gets 2 s to return, and this waits that long for the run to end. */
  cancel(runId: string): Promise<Run>;

  /** The run's journal, then, unless `follow` is false, its live events until it ends. An abort ends the iteration. */
  events(
    runId: string,
    options?: { after?: number | string; follow?: boolean; signal?: AbortSignal },
  ): AsyncIterable<RunEvent>;
  /** The `request.*` and `run.*` events of all runs, under ids of the feed's own. `'now'` skips the past. */
  feed(options?: {
    after?: number | string;
    tenant?: string;
    signal?: AbortSignal;
  }): AsyncIterable<StoredEvent>;
  evidence(runId: string): Promise<Evidence[]>;
  /** The same, one piece in memory at a time. With an `id`, only that piece. */
  streamEvidence(runId: string, options?: { id?: string }): AsyncIterable<Evidence>;

  agents(): AgentInfo[];
  workflows(): WorkflowInfo[];
  tools(agent: string): Promise<ToolInfo[]>;
  /** The registered tools that the Planner would see for this request. */
  exposure(agent: string, text: string): Promise<{ name: string; score: number }[]>;
  guardrails(agent: string, options?: { tenant?: string }): Promise<Guardrails>;
  /** Stored, so it holds for every worker and tenant, and outranks the agent's definition. */
  setGuardrails(agent: string, patch: GuardrailsPatch): Promise<Guardrails>;

  /** Deletes, for good, the sessions of a tenant or those with a run that has the label. A busy one is only counted. */
  erase(filter: Erasure): Promise<{ deleted: number; busy: number }>;

  sessions: {
    get(sessionId: string): Promise<Session>;
    /** Newest first. */
    list(filter?: SessionFilter): Promise<Page<Session>>;
    messages(sessionId: string): Promise<Message[]>;
    /** The content of a file that a message or an artifact names. */
    file(sessionId: string, fileId: string): Promise<{ mediaType: string; data: Uint8Array }>;
    /** Opens a session with a copy of this one's conversation, evidence and files, and none of its grants or requests. */
    fork(sessionId: string, options?: ForkOptions): Promise<Session>;
    /** The session as plain JSON, with its messages, runs, evidence and files. */
    export(sessionId: string): Promise<SessionExport>;
    /** An ended session takes no more runs. One with an unfinished run is a `conflict`, here and in `delete`. */
    end(sessionId: string): Promise<Session>;
    /** Removes the session, its runs, its journal and its part of the feed. An incompatible one needs `force`. */
    delete(sessionId: string, options?: { force?: boolean }): Promise<void>;
  };

  schedules: {
    /** The schedules of this process, each with its last tick on any worker, and its next. */
    list(): Promise<ScheduleInfo[]>;
  };

  /** The plugins of this process. */
  plugins: {
    list(): PluginInfo[];
    reload(name: string): Promise<PluginInfo>;
    unload(name: string): Promise<PluginInfo>;
  };

  diagnostics: Diagnostics;

  /** Lets running tools finish, releases leases and cancels nothing. The process can then exit. */
  close(): Promise<void>;
}
