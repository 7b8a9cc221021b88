import { DetentError } from '../guardrails/errors.ts';
import { unknownKeys, warnOfUnknownOptions } from '../guardrails/options.ts';
import { quoted } from '../guardrails/wording.ts';
import { GRACE_MS } from '../harness/tools/invocation.ts';
import { checked, type StartOptions, waitOptions } from './api/inputs.ts';
import type { Runtime, GivenOptions } from './api/runtime.ts';
import type { Run } from './api/shapes.ts';
import { controlRun, steerRun } from './commands/control.ts';
import { erase } from './commands/erase.ts';
import { finishCall } from './commands/finish-call.ts';
import { forkSession } from './commands/fork.ts';
import { getGuardrails, setGuardrails } from './commands/guardrails.ts';
import { respond } from './commands/respond.ts';
import { sendEvent } from './commands/send.ts';
import { deleteSession, endSession } from './commands/sessions.ts';
import { startRun } from './commands/start.ts';
import { type Environment, realEnvironment } from './environment.ts';
import type { Services } from './runs/services.ts';
import { exposureOf, listAgents, listTools, listWorkflows } from './queries/agents.ts';
import { diagnosticsOf } from './queries/diagnostics.ts';
import { evidenceOf } from './queries/evidence.ts';
import { exportSession } from './queries/export.ts';
import { listRequests } from './queries/requests.ts';
import { getRun, listRuns } from './queries/runs.ts';
import { fileOf, getSession, listSessions, messagesOf } from './queries/sessions.ts';
import { eventsOf, feedOf, waitForRun } from './queries/streams.ts';
import { startWorker } from './setup.ts';

/**
 * Connects to the store and, unless `concurrency` is 0, starts to work on its runs, recovering any
 * that a dead process left.
 *
 * @example
 * const runtime = await createRuntime({ agents: [support], store: sqliteStore('runs.db') });
 * const run = await runtime.run('support', 'Refund order 7');
 */
export function createRuntime(options: GivenOptions): Promise<Runtime> {
  return createRuntimeIn(realEnvironment, options);
}

/** The same runtime, on another clock. */
export async function createRuntimeIn(env: Environment, options: GivenOptions): Promise<Runtime> {
  const { worker, schedules, close } = await startWorker(options, env);
  const { services } = worker;
  let closing: Promise<void> | undefined;

  /** A method that takes the store for granted. */
  function whileOpen<Args extends unknown[], Result>(
    method: (...args: Args) => Promise<Result>,
  ): typeof method {
    return async (...args) => {
      worker.checkOpen();
      return method(...args);
    };
  }

  /** A method that changes a run, and then gives it. */
  function onRun<Args extends unknown[]>(
    command: (to: typeof worker, runId: string, ...args: Args) => Promise<void>,
  ): (runId: string, ...args: Args) => Promise<Run> {
    return whileOpen(async (runId, ...args) => {
      await command(worker, runId, ...args);
      return getRun(services, runId);
    });
  }

  return {
    start: whileOpen(async (agent: unknown, input?: unknown, given?: StartOptions) =>
      getRun(services, await startRun(worker, nameOf(agent, options), input, given)),
    ),
    wait: whileOpen((runId, waiting) =>
      waitForRun(services, runId, known('wait', waiting, 'until', 'signal')),
    ),
    run: whileOpen(async (agent: unknown, input?: unknown, given: unknown = {}) => {
      const { until, signal, ...rest } = checked(waitOptions.loose(), given, 'options');
      return waitForRun(services, await startRun(worker, nameOf(agent, options), input, rest), {
        until,
        signal: signal as AbortSignal | undefined,
      });
    }),
    get: whileOpen((runId) => getRun(services, runId)),
    list: whileOpen((filter) => listRuns(services, filter)),

    requests: whileOpen((filter) => listRequests(services, filter)),
    respond: onRun(respond),
    finishCall: onRun(finishCall),
    send: onRun(sendEvent),
    steer: onRun(steerRun),
    pause: onRun((to, runId) => controlRun(to, runId, 'pause')),
    resume: onRun((to, runId) => controlRun(to, runId, 'resume')),
    cancel: onRun(async (to, runId) => {
      await controlRun(to, runId, 'cancel');
      await outlastGrace(services, runId);
    }),

    events: (runId, following) =>
      eventsOf(worker, runId, known('events', following, 'after', 'follow', 'signal')),
    feed: (following) => feedOf(worker, known('feed', following, 'after', 'tenant', 'signal')),
    evidence: whileOpen((runId) => Array.fromAsync(evidenceOf(services, runId))),
    async *streamEvidence(runId, options) {
      worker.checkOpen();
      yield* evidenceOf(services, runId, known('streamEvidence', options, 'id'));
    },

    agents: () => listAgents(services),
    workflows: () => listWorkflows(services),
    tools: whileOpen((agent) => listTools(services, agent)),
    exposure: whileOpen((agent, text) => exposureOf(services, agent, text)),
    guardrails: whileOpen((agent, scope) =>
      getGuardrails(services, agent, known('guardrails', scope, 'tenant')?.tenant),
    ),
    setGuardrails: whileOpen((agent, patch) => setGuardrails(services, agent, patch)),

    erase: whileOpen((filter) => erase(services, filter)),
    sessions: {
      get: whileOpen((id) => getSession(services, id)),
      list: whileOpen((filter) => listSessions(services, filter)),
      messages: whileOpen((id) => messagesOf(services, id)),
      file: whileOpen((id, fileId) => fileOf(services, id, fileId)),
      fork: whileOpen(async (id, forking) => getSession(services, await forkSession(worker, id, forking))),
      export: whileOpen((id) => exportSession(services, id)),
      end: whileOpen((id) => endSession(worker, id).then(() => getSession(services, id))),
      delete: whileOpen((id, options) => deleteSession(services, id, options)),
    },

    schedules: { list: whileOpen(schedules.list) },

    plugins: {
      list: () => services.plugins.list(),
      reload: whileOpen((name) => {
        services.plugins.start();
        return services.plugins.reload(name);
      }),
      unload: whileOpen((name) => services.plugins.unload(name)),
    },

    diagnostics: diagnosticsOf(worker),
    close: () => (closing ??= close()),
  };
}

/** An unknown option gets a warning. One that looks like `tenant` is refused, since without that all tenants show. */
function known<Options extends object | undefined>(
  method: string,
  options: Options,
  ...names: string[]
): Options {
  const misnamed =
    names.includes('tenant') && unknownKeys(options ?? {}, names).find((key) => /ten+[ae]nt/i.test(key));
  if (misnamed)
    throw new DetentError('invalid_input', `${method} has no option "${misnamed}". Rename it to tenant.`);
  warnOfUnknownOptions(method, options ?? {}, names);
  return options;
}

/** A copy of a definition is refused: the listed one would run, without the rules that the copy adds. */
function nameOf(given: unknown, { agents = [], workflows = [] }: GivenOptions): string {
  if (typeof given !== 'object' || given === null) return given as string;
  const listed = [...agents, ...workflows].find((definition) => definition === given);
  if (listed) return listed.name;
  throw new DetentError(
    'not_found',
    `This definition of ${quoted(String(Reflect.get(given, 'name')))} is not one that createRuntime was given. List it there, or give a name.`,
  );
}

/** Waits for a cancelled run to end, for as long as a write in flight may take. The cancel is stored either way. */
async function outlastGrace(services: Services, runId: string): Promise<void> {
  const patience = new AbortController();
  const stop = services.env.after(GRACE_MS + 1500, () => patience.abort());
  await waitForRun(services, runId, { signal: patience.signal }).catch(() => {});
  stop();
}
