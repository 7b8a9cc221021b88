// The kernel's types, as Detent's programs fill them in.
import { DetentError, messageOf } from '../../guardrails/errors.ts';
import type { Json } from '../../guardrails/types.ts';
import { quoted } from '../../guardrails/wording.ts';
import type { Agent } from '../../harness/agent/agent.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import type { AgentModel } from '../../harness/agent/models.ts';
import type { PluginHost } from '../../harness/plugins/host.ts';
import type { Registry } from '../../harness/registry/registry.ts';
import type { Observation } from '../api/diagnostics.ts';
import type { DeltaEvent } from '../api/events.ts';
import type { Limits } from '../api/limits.ts';
import type { Entry } from '../journal/entries.ts';
import type * as effects from '../kernel/effects.ts';
import type * as program from '../kernel/program.ts';
import type * as state from '../kernel/state.ts';
import type * as transaction from '../kernel/transaction.ts';
import type * as worker from '../kernel/worker.ts';
import type { ModelLimiter } from './limiter.ts';
import type { Ancestor, Message, ParentSpan } from './messages.ts';
import type { SessionView } from './view.ts';

/** What is stored of a session and seldom changes. */
export interface Profile {
  createdAt: number;
  context?: Json;
  /** Of the context as it was written. Its schema may draw a default afresh, and so parse it differently each time. */
  contextDigest?: string;
  grants: string[];
  /** The names of the agent's hooks, as of the latest start. */
  hooks?: string[];
  /** Of a fork: what it was copied from, and the labels of those runs as `key:value`, by which it is erased. */
  fork?: { sessionId: string; runId?: string; labels: string[] };
  /** Of a child run's session: the calls that led to it, from the root's to its parent's. */
  ancestors?: Ancestor[];
  /** The span that a child run's spans nest under. */
  parentSpan?: ParentSpan;
}

/** A model's reply that this process is still receiving. */
export interface LiveReply {
  /** All of it so far, shown or not. */
  received: string;
  /** What was shown, joined, for a reader who arrives late. */
  shown: Map<DeltaEvent['type'], DeltaEvent>;
}

/** What calls and commands need of an agent or a workflow. */
export interface Caller {
  name: string;
  definition: Pick<Agent, 'name' | 'rules' | 'budget' | 'shadow' | 'knowledge' | 'untrusted'>;
  registry: Registry;
  limits: { approvalTtlMs: number };
  /** Throws if one of the names can be no tool's. */
  checkToolNames(names: readonly string[], purpose: 'to put in shadow mode'): void;
  /** Checks an input that need not be text, and gives it as text. A workflow has it. */
  acceptInput?(input: unknown): Promise<string>;
}

export interface RunTypes {
  entry: Entry;
  view: SessionView;
  profile: Profile;
  message: Message;
  services: {
    limits: Limits;
    agents: ReadonlyMap<string, CompiledAgent>;
    /** The agents and the workflows, which share one space of names. */
    definitions: ReadonlyMap<string, Caller>;
    /** The names of those that a caller may start. The others run only as children. */
    listed: ReadonlySet<string>;
    plugins: PluginHost;
    /** By the model as it was given, so that agents which share a model share its limiter. */
    limiters: Map<AgentModel['given'], ModelLimiter>;
    observers: Set<(observation: Observation) => void>;
    /** By session. */
    liveReplies: Map<string, LiveReply>;
  };
}

export type Services = program.Services<RunTypes>;
export type Program = program.Program<RunTypes>;
export type Change = program.Change<RunTypes>;
export type Transaction = transaction.Transaction<RunTypes>;
export type SessionState = state.SessionState<RunTypes>;
export type EffectContext = effects.EffectContext<RunTypes>;
export type Worker = worker.Worker<RunTypes>;

export function agentNamed({ agents }: Pick<Services, 'agents'>, name: string): CompiledAgent {
  const agent = agents.get(name);
  if (agent) return agent;
  const known = [...agents.keys()].join(', ') || 'none';
  throw new DetentError('not_found', `There is no agent ${quoted(name)}. The agents are: ${known}.`);
}

export function definitionNamed(services: Pick<Services, 'agents' | 'definitions'>, name: string): Caller {
  const { agents, definitions } = services;
  const definition = definitions.get(name);
  if (definition || definitions.size === agents.size) return definition ?? agentNamed(services, name);
  const known = [...definitions.keys()].join(', ');
  throw new DetentError('not_found', `There is no agent or workflow ${quoted(name)}. There are: ${known}.`);
}

/** With its plugins loaded. A client loads none until it needs their tools. */
export async function loadedDefinition(services: Services, name: string): Promise<Caller> {
  const definition = definitionNamed(services, name);
  services.plugins.start();
  await services.plugins.settled(name);
  return definition;
}

export function observe(
  { observers, logger }: Pick<Services, 'observers' | 'logger'>,
  observation: Observation,
): void {
  for (const observer of observers) {
    try {
      observer(observation);
    } catch (error) {
      logger.error({ error: messageOf(error) }, 'An observer threw.');
    }
  }
}
