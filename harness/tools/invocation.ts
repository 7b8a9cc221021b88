import { errorFields, isInstance, messageOf, TerminalError, ToolError } from '../../guardrails/errors.ts';
import { finalValue } from '../../guardrails/generators.ts';
import { atOnce } from '../../guardrails/policy.ts';
import type { Logger } from '../agent/logger.ts';
import { type CallResult, headAndTail, textOf } from './evidence.ts';
import type { Registered } from '../registry/registry.ts';
import type { Frozen } from '../schemas/schema.ts';
import { type ArtifactLimits, Artifacts } from './artifacts.ts';
import { fieldsOfThrown, storable } from './storable.ts';
import {
  ConnectionLost,
  type Finding,
  type Suspend,
  Suspension,
  type Tool,
  type ToolContext,
} from './tool.ts';

/** After its signal is aborted, a write has this long to return a result that stands. */
export const GRACE_MS = 2000;
/** A read that timed out has failed. It gets this long only to hand over partial output. */
const READ_GRACE_MS = 500;
const ERROR_CHARS = 4000;

export type Callable = Pick<Registered, 'tool' | 'schema'>;

export interface Invocation extends Callable {
  frozen: Frozen;
  context: Omit<ToolContext, 'signal' | 'attach'>;
  timeoutMs: number;
  limits: ArtifactLimits;
  logger: Logger;
  /** Aborted to cancel. It is the tool's signal too, and a timeout aborts it. */
  controller: AbortController;
  after: (ms: number, then: () => void) => () => void;
  /** Asked at the last moment whether this worker may still act. */
  mayStart: () => boolean | Promise<boolean>;
}

export type Attempt =
  | { result: CallResult | Suspension }
  /** Nobody knows what it did. `late` has its result, should it return after all. */
  | { loss: 'timeout' | 'cancel' | 'disconnect'; late?: Promise<CallResult | Suspension | undefined> };

/** Runs a tool once. It never throws, and it settles even if the tool does not. */
export function invoke(invocation: Invocation): Promise<Attempt> {
  const { tool, controller, timeoutMs, after } = invocation;
  const { promise, resolve } = Promise.withResolvers<Attempt>();
  let interruption: 'timeout' | 'cancel' | undefined;
  let stopGrace: (() => void) | undefined;

  const stopTimeout = after(timeoutMs, () => {
    interruption ??= 'timeout';
    controller.abort(new DOMException(`The tool ran past its ${timeoutMs} ms.`, 'TimeoutError'));
  });
  const onAbort = (): void => {
    const loss = (interruption ??= 'cancel');
    stopTimeout();
    if (tool.readOnly && loss === 'cancel') return resolve({ loss });
    stopGrace = after(tool.readOnly ? READ_GRACE_MS : GRACE_MS, () => {
      resolve({ loss, late: running });
    });
  };
  controller.signal.addEventListener('abort', onAbort);

  const running = execute(invocation);
  void running.then((result) => {
    stopTimeout();
    stopGrace?.();
    controller.signal.removeEventListener('abort', onAbort);
    if (result instanceof Suspension) {
      resolve({ result });
    } else if (!result || (interruption && result.effect === 'unknown')) {
      resolve({ loss: interruption ?? 'disconnect' });
    } else if (interruption === 'timeout' && (tool.readOnly || result.outcome === 'failed')) {
      resolve({
        result: {
          ...result,
          outcome: 'timed_out',
          summary: `It ran past its ${timeoutMs} ms. ${result.summary}`,
        },
      });
    } else {
      resolve({ result });
    }
  });
  return promise;
}

/** Gives nothing when the tool's connection dropped. */
async function execute(invocation: Invocation): Promise<CallResult | Suspension | undefined> {
  const { tool, schema, context, controller, limits } = invocation;
  const artifacts = new Artifacts(limits);
  let startedAt: number | undefined;
  const spent = async (): Promise<Pick<CallResult, 'artifacts' | 'durationMs'>> => ({
    artifacts: await artifacts.kept(),
    durationMs: startedAt === undefined ? 0 : Math.round(performance.now() - startedAt),
  });
  try {
    const input = (await schema.parse(invocation.frozen)) as never;
    if (!(await invocation.mayStart()) || controller.signal.aborted) {
      return {
        outcome: 'failed',
        effect: 'none',
        summary: 'It was stopped before it began, and nothing was applied.',
      };
    }
    startedAt = performance.now();
    const { signal } = controller;
    let suspension: Suspension | undefined;
    const suspend: Suspend | undefined =
      context.suspend && ((options) => (suspension = context.suspend?.(options)) as Suspension);
    const toolContext = { ...context, signal, suspend, attach: artifacts.attach };
    // A tool that suspends and forgets the `return` has not succeeded.
    const returned = await finalValue(tool.execute(input, toolContext), signal);
    const suspended = returned instanceof Suspension ? returned : returned === undefined && suspension;
    if (suspended) return Object.assign(suspended, { artifacts: await artifacts.kept() });
    return { ...resultOf(tool, returned, storable(returned, limits.resultBytes)), ...(await spent()) };
  } catch (thrown) {
    logFailure(invocation, thrown);
    if (isInstance(thrown, ConnectionLost)) return undefined;
    const isHarmless = startedAt === undefined || isInstance(thrown, ToolError);
    return {
      outcome: 'failed',
      effect: isHarmless ? 'none' : 'unknown',
      summary: isHarmless ? 'The tool reported an error, and applied nothing.' : 'The tool threw an error.',
      error: shortenError(messageOf(thrown)),
      thrown: fieldsOfThrown(thrown),
      ...(isInstance(thrown, TerminalError) && { terminal: true }),
      ...(await spent()),
    };
  }
}

export function shortenError(message: string): string {
  return headAndTail(message, ERROR_CHARS, (_, count) => `${count} characters left out`);
}

/** The evidence keeps only the message. A `ToolError` or an abort is expected, so it is no warning. */
function logFailure({ tool, context, controller, logger }: Invocation, thrown: unknown): void {
  const { callId, runId, sessionId } = context;
  const level = isInstance(thrown, ToolError) || controller.signal.aborted ? 'info' : 'warn';
  try {
    logger[level]({ tool: tool.name, callId, runId, sessionId, ...errorFields(thrown) }, 'A tool threw.');
  } catch {
    // A broken logger must not lose the call's result.
  }
}

/** The result of a call that gave a value. `output` is that value as it is stored. */
export function resultOf(
  tool: Tool | undefined,
  returned: unknown,
  output: CallResult['output'],
): CallResult {
  const { summary, failed, textField } = (tool && findingOf(tool, returned)) ?? {
    summary: summarize(output),
  };
  return { outcome: failed ? 'failed' : 'succeeded', summary, output, textField };
}

function findingOf(tool: Tool, returned: unknown): Finding | undefined {
  try {
    const finding = atOnce('summarize', tool.summarize?.(returned));
    return typeof finding?.summary === 'string' ? finding : undefined;
  } catch {
    // The call has succeeded, and a broken summary must not say otherwise.
    return undefined;
  }
}

export function summarize(output: CallResult['output']): string {
  if (Array.isArray(output)) return `Returned ${output.length} ${output.length === 1 ? 'item' : 'items'}.`;
  const text = textOf(output);
  if (text === '') return 'Returned nothing.';
  return text.length > 80 || text.includes('\n')
    ? `Returned ${text.length} characters.`
    : `Returned: ${text}`;
}
