import type { Runtime } from 'detent';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Observation } from '../../actors/api/diagnostics.ts';
import type { StoredEvent } from '../../actors/api/events.ts';
import {
  DECISIONS,
  ENDINGS,
  FINISHED_OUTCOMES,
  MODEL_RESULTS,
  REQUEST_TYPES,
  RESOLUTIONS,
  TIERS,
} from './metric-labels.ts';

const QUICK_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60];
const SLOW_SECONDS = [0.01, 0.1, 0.5, 1, 2.5, 5, 15, 60, 300];
const MAX_TOOL_LABELS = 200;

// Its monitors cannot be stopped, so a process has one set, and only once somebody asks.
let processRegistry: Registry | undefined;

/** What this process did. No label holds an id, a tenant, or anything else that a caller or a model chooses. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #toolLabels = new Set<string>();
  readonly #agents = new Set<string>();
  readonly #runtime: Runtime;
  readonly #streams: { size: number };

  readonly #http = this.#counter('http_requests', 'HTTP requests', ['route', 'status']);
  readonly #httpTime = this.#histogram('http_request', 'Time to the headers', ['route'], QUICK_SECONDS);
  readonly #started = this.#counter('runs_started', 'Runs started', ['agent']);
  readonly #ended = this.#counter('runs_ended', 'Runs ended', ['agent', 'status', 'reason']);
  readonly #decisions = this.#counter('decisions', "Policy's verdicts", ['agent', 'tier', 'decision']);
  readonly #calls = this.#counter('tool_calls', 'Tool calls ended', ['agent', 'tool', 'outcome']);
  readonly #callTime = this.#histogram('tool_call', 'Time in tools', ['agent', 'tool'], SLOW_SECONDS);
  readonly #suspended = this.#counter('tool_calls_suspended', 'Tool calls suspended', ['agent']);
  readonly #corrected = this.#counter('corrections', 'Late results that corrected a receipt', ['agent']);
  readonly #opened = this.#counter('requests_opened', 'Requests put to a person', ['agent', 'type']);
  readonly #closed = this.#counter('requests_closed', 'Requests closed', ['agent', 'resolution']);
  readonly #models = this.#counter('model_calls', 'Model calls', ['agent', 'result']);
  readonly #modelTime = this.#histogram('model_call', 'Time in model calls', ['agent'], SLOW_SECONDS);
  readonly #tokens = this.#counter('model_tokens', 'Tokens used', ['agent', 'direction']);
  readonly #modelTokens = this.#counter('model_usage_tokens', 'Tokens, by model', ['agent', 'model', 'kind']);
  readonly #cost = this.#counter('model_cost_usd', 'Dollars, by the given prices', ['agent', 'model']);
  readonly #commitTime = this.#histogram('commit', 'Time to commit a step', ['result'], QUICK_SECONDS);
  readonly #storeUp = this.#gauge('store_up', '1 when the store answers');
  readonly #sessions = this.#gauge('sessions_held', 'Sessions that this process holds in memory');
  readonly #openStreams = this.#gauge('streams_open', 'Open event streams');

  constructor(runtime: Runtime, streams: { size: number }) {
    this.#runtime = runtime;
    this.#streams = streams;
    for (const { name } of [...runtime.agents(), ...runtime.workflows()]) this.#startAtZero(name);
    for (const result of ['committed', 'stale', 'failed']) this.#commitTime.zero({ result });
    runtime.diagnostics.observe((observation) => this.#observe(observation));
  }

  request(route: string, status: number, durationMs: number): void {
    this.#http.inc({ route, status });
    this.#httpTime.observe({ route }, durationMs / 1000);
  }

  async scrape(): Promise<{ contentType: string; text: string }> {
    const { ok, sessions } = await this.#runtime.diagnostics.health();
    this.#storeUp.set(ok ? 1 : 0);
    this.#sessions.set(sessions);
    this.#openStreams.set(this.#streams.size);
    if (!processRegistry) {
      processRegistry = new Registry();
      collectDefaultMetrics({ register: processRegistry });
    }
    const all = Registry.merge([this.#registry, processRegistry]);
    return { contentType: all.contentType, text: await all.metrics() };
  }

  /** `increase()` needs a sample before an event, so a series that first appears at 1 hides that event. */
  #startAtZero(agent: string): void {
    if (this.#agents.has(agent)) return;
    this.#agents.add(agent);
    for (const counter of [this.#started, this.#suspended, this.#corrected]) counter.inc({ agent }, 0);
    for (const [status, reasons] of Object.entries(ENDINGS)) {
      for (const reason of reasons) this.#ended.inc({ agent, status, reason }, 0);
    }
    for (const tier of TIERS)
      for (const decision of DECISIONS) this.#decisions.inc({ agent, tier, decision }, 0);
    for (const type of REQUEST_TYPES) this.#opened.inc({ agent, type }, 0);
    for (const resolution of RESOLUTIONS) this.#closed.inc({ agent, resolution }, 0);
    for (const result of MODEL_RESULTS) this.#models.inc({ agent, result }, 0);
    for (const direction of ['input', 'output']) this.#tokens.inc({ agent, direction }, 0);
    this.#modelTime.zero({ agent });
  }

  #observe(seen: Observation): void {
    if (seen.type === 'commit')
      return this.#commitTime.observe({ result: seen.result }, seen.durationMs / 1000);
    // The runtime does not list an agent that runs only as a child.
    this.#startAtZero(seen.agent);
    if (seen.type === 'event') return this.#event(seen.agent, seen.event);
    const { agent, model, result } = seen;
    this.#models.inc({ agent, result });
    this.#modelTime.observe({ agent }, seen.durationMs / 1000);
    this.#tokens.inc({ agent, direction: 'input' }, seen.inputTokens);
    this.#tokens.inc({ agent, direction: 'output' }, seen.outputTokens);
    this.#modelTokens.inc({ agent, model, kind: 'input' }, seen.inputTokens);
    this.#modelTokens.inc({ agent, model, kind: 'cached_input' }, seen.cachedInputTokens);
    this.#modelTokens.inc({ agent, model, kind: 'output' }, seen.outputTokens);
    this.#modelTokens.inc({ agent, model, kind: 'reasoning' }, seen.reasoningTokens);
    if (seen.usd !== undefined) this.#cost.inc({ agent, model }, seen.usd);
  }

  #event(agent: string, event: StoredEvent): void {
    switch (event.type) {
      case 'run.started':
        return this.#started.inc({ agent });
      case 'run.ended': {
        const reason = event.guardReason ?? event.error?.code ?? event.outputKind ?? event.status;
        return this.#ended.inc({ agent, status: event.status, reason });
      }
      case 'call.decided':
        return this.#decisions.inc({ agent, tier: event.tier, decision: event.decision });
      case 'call.ended': {
        const tool = this.#toolLabel(event);
        for (const outcome of FINISHED_OUTCOMES) this.#calls.inc({ agent, tool, outcome }, 0);
        this.#calls.inc({ agent, tool, outcome: event.outcome });
        if (hasRun(event)) this.#callTime.observe({ agent, tool }, event.durationMs / 1000);
        return;
      }
      case 'call.suspended':
        return this.#suspended.inc({ agent });
      case 'run.corrected':
        // Each ancestor repeats a child's correction, which counts once.
        return this.#corrected.inc({ agent }, event.childRunId === undefined ? 1 : 0);
      case 'request.opened':
        return this.#opened.inc({ agent, type: event.request.type });
      case 'request.closed':
        return this.#closed.inc({ agent, resolution: event.resolution });
      default:
    }
  }

  /** A model can invent names, and an agent can have thousands of tools. */
  #toolLabel({ tool, outcome }: { tool: string; outcome: string }): string {
    const isRegistered = outcome !== 'invalid' && outcome !== 'cancelled';
    if (isRegistered && this.#toolLabels.size < MAX_TOOL_LABELS) this.#toolLabels.add(tool);
    return this.#toolLabels.has(tool) ? tool : '(other)';
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `detent_${name}_total`, help, labelNames, registers: [this.#registry] });
  }

  #histogram(what: string, help: string, labelNames: string[], buckets: number[]): Histogram {
    const name = `detent_${what}_duration_seconds`;
    return new Histogram({ name, help, labelNames, buckets, registers: [this.#registry] });
  }

  #gauge(name: string, help: string): Gauge {
    return new Gauge({ name: `detent_${name}`, help, registers: [this.#registry] });
  }
}

function hasRun({ outcome }: { outcome: string }): boolean {
  return outcome === 'succeeded' || outcome === 'failed' || outcome === 'timed_out';
}
