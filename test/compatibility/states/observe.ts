// Reads and finishes a stored session through the public API. The recorder runs this on the release and the test
// runs it on the present code, so the two results can be compared.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Run, Runtime, RuntimeOptions, Store } from 'detent';
import { AGENT, finisher, SESSION, type Setup, TOOLS } from './agent.ts';
import { skippingClock } from './clock.ts';

type Clock = Pick<ReturnType<typeof skippingClock>, 'now' | 'after'>;

/** `createRuntime`, on a given clock. */
export type Open = (clock: Clock, options: RuntimeOptions) => Promise<Runtime>;

export interface StoredState {
  /** The time of its last commit. */
  at: number;
  setup: Setup;
  /** Where its streams end. Those of an unfinished run would otherwise wait for more. */
  counts: { events: Record<string, number>; feed: number };
}

/** Longer than the lease of the worker that left the session, and shorter than any deadline in it. */
const DOWNTIME_MS = 2000;
const PATIENCE_MS = 20_000;

async function take<Item>(count: number, open: (signal: AbortSignal) => AsyncIterable<Item>) {
  const items: Item[] = [];
  if (count === 0) return items;
  for await (const item of open(AbortSignal.timeout(PATIENCE_MS))) if (items.push(item) === count) break;
  return items;
}

const runsOf = async (runtime: Runtime) => (await runtime.list()).items.toReversed();

async function byRun<Value>(ids: string[], read: (id: string) => Promise<Value>) {
  return Object.fromEntries(await Promise.all(ids.map(async (id) => [id, await read(id)] as const)));
}

/** The part of what is shown that no later commit may change. */
async function historyOf(runtime: Runtime, { counts }: StoredState) {
  return {
    events: await byRun(Object.keys(counts.events), (id) =>
      take(counts.events[id], (signal) => runtime.events(id, { signal })),
    ),
    feed: await take(counts.feed, (signal) => runtime.feed({ signal })),
  };
}

/** All that a client, which runs nothing, is shown. */
export async function read(open: Open, store: Store, state: StoredState) {
  const { agent } = finisher(state.setup);
  const runtime = await open(skippingClock(state.at), { agents: [agent], store, concurrency: 0 });
  try {
    const listed = await runsOf(runtime);
    const ids = listed.map(({ id }) => id);
    return {
      listed,
      runs: await byRun(ids, (id) => runtime.get(id)),
      requests: (await runtime.requests()).items,
      evidence: await byRun(ids, (id) => runtime.evidence(id)),
      history: await historyOf(runtime, state),
      session: await runtime.sessions.get(SESSION),
      sessions: (await runtime.sessions.list()).items,
      messages: await runtime.sessions.messages(SESSION),
      guardrails: await runtime.guardrails(AGENT),
      traces: await byRun(ids, (id) => Array.fromAsync(runtime.diagnostics.trace(id))),
    };
  } finally {
    await runtime.close();
  }
}

/** Gives each run what it waits for, until all have ended. Every write in doubt turns out to have applied. */
async function helpToEnd(runtime: Runtime, skipTo: (at: number) => void) {
  const giveUpAt = performance.now() + PATIENCE_MS;
  for (;;) {
    const unfinished = (await runsOf(runtime)).filter(({ finishReason }) => !finishReason);
    if (unfinished.length === 0) return;
    if (performance.now() > giveUpAt) throw new Error(`These runs never end: ${JSON.stringify(unfinished)}`);
    const run = unfinished.find(({ status }) => status !== 'queued');
    if (run?.status === 'paused') {
      await runtime.resume(run.id);
    } else if (run?.status === 'waiting') {
      const [{ id, type }] = run.requests;
      await runtime.respond(
        run.id,
        id,
        type === 'approval' ? { type: 'approve' } : { type: 'resolve', outcome: 'applied' },
      );
    } else if (run?.blockedOn?.until) {
      skipTo(Date.parse(run.blockedOn.until));
    }
    await sleep(2);
  }
}

/** Leaves out times, new ids, token counts, and all text that Detent writes itself. */
async function endingOf(runtime: Runtime, run: Run) {
  const events = await Array.fromAsync(runtime.events(run.id));
  return {
    id: run.id,
    status: run.status,
    outputKind: run.outputKind ?? null,
    output: run.outputKind === 'guarded' ? null : (run.output ?? null),
    guardReason: run.guardReason ?? null,
    error: run.error?.code ?? null,
    goals: run.goals.map(({ id, status }) => ({ id, status })),
    receipt: run.receipt.map((line) => ({ mayHaveApplied: false, ...line })),
    toolCalls: run.usage.toolCalls,
    evidence: (await runtime.evidence(run.id)).map(({ id, tool, input, outcome }) => ({
      id,
      tool,
      input,
      outcome,
    })),
    // An approval that no longer matched its tool would show here, as superseded and asked again.
    requests: events
      .flatMap((event) => (event.type === 'request.closed' ? `${event.callId} ${event.resolution}` : []))
      .sort(),
  };
}

/** Starts a worker, brings every run to its end, and then has one more run in the session. */
export async function finish(open: Open, store: Store, state: StoredState) {
  const { agent, executions, prompts } = finisher(state.setup);
  const clock = skippingClock(state.at + DOWNTIME_MS);
  const errors: string[] = [];
  const logger = { info() {}, warn() {}, error: (_: object, message: string) => void errors.push(message) };
  const runtime = await open(clock, { agents: [agent], store, logger });
  try {
    await helpToEnd(runtime, clock.skipTo);
    const endings = await Promise.all((await runsOf(runtime)).map((run) => endingOf(runtime, run)));
    const { status } = await runtime.sessions.get(SESSION);
    const next = status === 'ended' ? null : await runtime.run(AGENT, 'Go on.', { sessionId: SESSION });
    const parts = (prompts.at(-1) ?? []).flatMap(({ content }) =>
      Array.isArray(content) ? [...content] : [],
    );
    const outcome = {
      endings,
      executions: executions.toSorted((a, b) => a.callId.localeCompare(b.callId)),
      budgetUsed: (await runtime.guardrails(AGENT)).used.actions,
      session: status,
      next: next && { status: next.status },
      /** The calls and results of earlier runs that the model was last shown. */
      remembered: parts.flatMap((part) =>
        'toolName' in part && part.toolName in TOOLS ? `${part.type} ${part.toolName}` : [],
      ),
      errors,
    };
    return { outcome, history: await historyOf(runtime, state) };
  } finally {
    await runtime.close();
  }
}
