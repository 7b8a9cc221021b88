import { setMaxListeners } from 'node:events';
import { z } from 'zod';
import { DetentError } from '../guardrails/errors.ts';
import { ignoredOption, unknownKeys } from '../guardrails/options.ts';
import { type Agent, defineAgent, withDefaults } from '../harness/agent/agent.ts';
import { withDelegates } from '../harness/agent/as-tool.ts';
import { CompiledAgent } from '../harness/agent/compiled.ts';
import type { Logger } from '../harness/agent/logger.ts';
import { warnOfIdleOptions } from '../harness/agent/warnings.ts';
import { PluginHost } from '../harness/plugins/host.ts';
import { checked } from './api/inputs.ts';
import { DEFAULT_LIMITS } from './api/limits.ts';
import type { GivenOptions } from './api/runtime.ts';
import type { Environment } from './environment.ts';
import { admitQueuedCall, limitersOf } from './agent/queueing.ts';
import { agentProgram } from './agent/program.ts';
import { announce, stayOnRoster } from './calls/roster.ts';
import { retain } from './commands/sessions.ts';
import { Worker } from './kernel/worker.ts';
import { type Caller, observe, type RunTypes, type Services } from './runs/services.ts';
import { type Schedules, schedulesOf } from './schedules/schedules.ts';
import type { Inspector } from './kernel/tree.ts';
import { webhooksOf } from './webhooks/webhooks.ts';
import { CompiledWorkflow } from './workflow/compiled.ts';
import { compileWorkflow } from './workflow/define.ts';
import { migrateWaitingRuns } from './workflow/migration.ts';
import { workflowProgram } from './workflow/program.ts';

const DEFAULT_CONCURRENCY = 256;
const DEFAULT_LEASE_MS = 10_000;
const A_CENTURY_MS = 100 * 365 * 24 * 3_600_000;

const count = z
  .int()
  .positive()
  .max(2 ** 31 - 1);
const hasMethods = (value: unknown, ...names: string[]): boolean =>
  typeof value === 'object' &&
  value !== null &&
  names.every((name) => typeof Reflect.get(value, name) === 'function');

const optionsSchema = z.object({
  agents: z.array(z.unknown()).optional(),
  workflows: z.array(z.unknown()).optional(),
  store: z.custom((store) => hasMethods(store, 'connect'), 'Expected sqliteStore(path) or redisStore(url)'),
  schedules: z.array(z.unknown()).optional(),
  webhooks: z.array(z.unknown()).optional(),
  concurrency: z.int().nonnegative().optional(),
  leaseMs: count.min(100).optional(),
  retentionMs: z.int().nonnegative().optional(),
  limits: z
    .strictObject(Object.fromEntries(Object.keys(DEFAULT_LIMITS).map((limit) => [limit, count.optional()])))
    // The only one that no timer is set for, so it may be longer than a timer can.
    .extend({ suspendMs: z.int().positive().max(A_CENTURY_MS).optional() })
    .optional(),
  logger: z
    .custom((logger) => hasMethods(logger, 'info', 'warn', 'error'), 'Expected info, warn and error methods')
    .optional(),
  inspect: z.unknown().optional(),
});

const toStderr =
  (level: string): Logger['warn'] =>
  (fields, message) => {
    process.stderr.write(`${JSON.stringify({ level, name: 'detent', msg: message, ...fields })}\n`);
  };
const defaultLogger: Logger = { info() {}, warn: toStderr('warn'), error: toStderr('error') };

function warnOfUnknownOptions(options: GivenOptions, logger: Logger): void {
  // A config may be spread into the options, with the two that are meant for the HTTP service.
  const known = [...Object.keys(optionsSchema.shape), 'tokens', 'allowedOrigins'];
  for (const option of unknownKeys(options, known)) {
    logger.warn({ option }, ignoredOption('createRuntime', option, known));
  }
}

function listedAgent(agent: Agent): Agent {
  if (!('machine' in Object(agent))) return defineAgent(agent);
  throw new DetentError(
    'invalid_input',
    `"${agent.name}" is a workflow. List it in workflows, not in agents.`,
  );
}

/** Checks the options, connects, and starts the worker. Gives it, and what closes it all. */
export async function startWorker(
  options: GivenOptions,
  env: Environment,
): Promise<{ worker: Worker<RunTypes>; schedules: Schedules; close: () => Promise<void> }> {
  checked(optionsSchema, options, 'runtime options');
  if (!options.agents && !options.workflows) {
    throw new DetentError('invalid_input', 'Invalid runtime options. Give agents, workflows or both.');
  }
  const {
    concurrency = DEFAULT_CONCURRENCY,
    leaseMs = DEFAULT_LEASE_MS,
    logger = defaultLogger,
    retentionMs,
  } = options;
  warnOfUnknownOptions(options, logger);
  const limits = withDefaults(DEFAULT_LIMITS, options.limits);
  const inspect = options.inspect as Inspector | undefined;

  const listed = [
    ...(options.agents ?? []).map(listedAgent),
    ...(options.workflows ?? []).map(compileWorkflow),
  ];
  const definitions = new Map<string, Caller>();
  const agents = new Map<string, CompiledAgent>();
  for (const member of withDelegates(listed)) {
    const compiled = member instanceof CompiledWorkflow ? member : new CompiledAgent(member as Agent, limits);
    const { name, definition } = compiled;
    if (definitions.has(name)) {
      const which = agents.has(name) && compiled instanceof CompiledAgent ? 'agents' : 'agents or workflows';
      throw new DetentError('invalid_input', `Two ${which} are named "${name}". Rename one.`);
    }
    definitions.set(name, compiled);
    warnOfIdleOptions({ ...definition, tools: member.tools }, logger);
    if (!(compiled instanceof CompiledAgent)) continue;
    // A worker with no key should fail now, and not at its first run.
    if (concurrency > 0) for (const model of compiled.models) model.resolve();
    agents.set(name, compiled);
  }
  const plugins = new PluginHost(
    [...agents.values()].map(({ name, registry, definition }) => ({
      name,
      registry,
      plugins: definition.plugins ?? [],
    })),
    {
      logger,
      setupTimeoutMs: limits.pluginSetupMs,
      onChange() {
        worker.wakeAll();
        if (concurrency > 0 && plugins.list().length > 0) announce(services);
      },
      inspect: typeof inspect === 'object' ? (event) => inspect.next?.(event) : inspect,
    },
  );

  const store = await options.store.connect({ logger, now: env.now });
  const [closing, closed] = [new AbortController(), new AbortController()];
  // Every open stream and every webhook listens to one of them.
  setMaxListeners(0, closing.signal, closed.signal);
  const services: Services = {
    workerId: env.id(),
    leaseMs,
    store,
    env,
    limits,
    logger,
    agents,
    definitions,
    listed: new Set(listed.map(({ name }) => name)),
    plugins,
    inspect,
    limiters: limitersOf(agents.values(), {
      env,
      closing: closing.signal,
      wake: (id) => admitQueuedCall(worker, id),
    }),
    observers: new Set(),
    liveReplies: new Map(),
    programFor({ agent }, name) {
      const isWorkflow = name
        ? name === workflowProgram.name
        : definitions.get(agent) instanceof CompiledWorkflow;
      return isWorkflow ? workflowProgram : agentProgram;
    },
    onCommit: (result, durationMs) => observe(services, { type: 'commit', result, durationMs }),
    closing: closing.signal,
    closed: closed.signal,
  };
  const worker = new Worker<RunTypes>(services, {
    agents: [...definitions.keys()],
    concurrency,
    inboxMessages: limits.inboxMessages,
  });
  const giveUp = async (error: unknown): Promise<never> => {
    await store.close();
    throw error;
  };
  const schedules = await schedulesOf(worker, options.schedules).catch(giveUp);
  const webhooks = await webhooksOf(worker, options.webhooks).catch(giveUp);
  if (concurrency > 0) plugins.start();
  await worker.start();
  await schedules.start();
  webhooks.start();
  const upkeep =
    concurrency > 0
      ? [migrateWaitingRuns(worker), stayOnRoster(services), retain(services, retentionMs)]
      : [];

  async function close(): Promise<void> {
    closing.abort();
    await Promise.all([schedules.stop(), webhooks.stop()]);
    await Promise.all(upkeep);
    await worker.close();
    closed.abort();
    await plugins.close();
    await store.close();
  }
  return { worker, schedules, close };
}
