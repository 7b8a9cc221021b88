// What `serve` and `worker` share: a runtime that works until it is told to stop, and a JSON log.
import type { Agent, Logger, Runtime } from 'detent';
import { pino } from 'pino';
import type { Observation } from '../../../actors/api/diagnostics.ts';
import type { WorkerFlags } from '../flags.ts';
import { type Definition, isWorkflow } from '../project/agents.ts';
import { openRuntime, type Project } from '../project/project.ts';
import { onStopSignal } from '../signals.ts';
import type { Field } from '../terminal/cards.ts';

export interface Service {
  runtime: Runtime;
  logger: Logger;
  /** Resolves at the first SIGINT or SIGTERM. */
  stopping: Promise<void>;
}

export async function startService(
  project: Project,
  definitions: Definition[],
  flags: WorkerFlags,
): Promise<Service> {
  const { config } = project;
  const level = flags.logLevel ?? (process.stderr.isTTY ? 'warn' : 'info');
  const logger: Logger = config?.logger ?? pino({ level }, process.stderr);
  // Node would end the process, and with it the attempts of every run on this worker.
  process.on('unhandledRejection', (reason) => {
    // Not its other properties, since an HTTP client's error holds the request's keys.
    const { message, stack }: Partial<Error> = reason instanceof Error ? reason : {};
    const error = message ?? (typeof reason === 'string' ? reason : `A value of type ${typeof reason}`);
    logger.error({ error, stack }, 'A promise was rejected, and nothing handled that. Carrying on.');
  });
  const { promise: stopping, resolve } = Promise.withResolvers<void>();
  onStopSignal((signal) => {
    const notice = 'Stopping once the running tools have finished. Signal again to exit at once.';
    if (process.stderr.isTTY) process.stderr.write(`\n${notice}\n`);
    else logger.info({ signal }, notice);
    resolve();
  });
  const { concurrency, leaseMs, retention: retentionMs = config?.retentionMs } = flags;
  const runtime = await openRuntime(project, {
    agents: definitions.filter((definition): definition is Agent => !isWorkflow(definition)),
    workflows: [...definitions.filter(isWorkflow), ...(config?.workflows ?? [])],
    schedules: config?.schedules,
    concurrency,
    leaseMs,
    retentionMs,
    logger,
  });
  runtime.diagnostics.observe((observation) => log(logger, observation));
  return { runtime, logger, stopping };
}

export function summaryOf({ runtime }: Service, { store }: Project): Field[] {
  const agents = runtime.agents().map(({ name, model }) => `${name} (${model})`);
  const workflows = runtime.workflows().map(({ name }) => name);
  return [
    [agents.length === 1 ? 'Agent' : 'Agents', agents.join('\n')],
    [workflows.length === 1 ? 'Workflow' : 'Workflows', workflows.join('\n')],
    ['Store', store.label],
  ];
}

/** Ids and outcomes only. What was said, and a call's arguments and result, stay in the store. */
function log(logger: Logger, observation: Observation): void {
  if (observation.type !== 'event') return;
  const { agent, event } = observation;
  const note = (fields: object): void => logger.info({ agent, runId: event.runId, ...fields }, event.type);
  switch (event.type) {
    case 'run.started':
      return note({ sessionId: event.sessionId, tenant: event.tenant });
    case 'run.ended':
      return note({ status: event.status, guardReason: event.guardReason, error: event.error?.code });
    case 'call.suspended':
      return note({ callId: event.callId, tool: event.tool, until: event.until });
    case 'request.opened':
      return note({ requestId: event.requestId, kind: event.request.type, tool: event.request.tool });
    case 'request.closed':
      return note({ requestId: event.requestId, resolution: event.resolution, via: event.reply?.via });
    default:
  }
}
