// Hooks on the texts that arrive in a command: an input, a steer, and a result from outside.
import { DetentError } from '../../guardrails/errors.ts';
import { asRefusal, type HookDetails } from '../../harness/agent/hooks.ts';
import type { GoalInput, History } from '../api/inputs.ts';
import { checkSize } from '../api/limits.ts';
import { ResultFilter } from '../calls/result-hook.ts';
import { type Entry, readJournal } from '../journal/entries.ts';
import { type BoundHook, bindHook, hookOfStored } from '../runs/hooks.ts';
import type { MessageOf } from '../runs/messages.ts';
import { findRow, type RunRow } from '../runs/rows.ts';
import type { Services } from '../runs/services.ts';

async function passInput(
  { limits }: Services,
  hook: BoundHook<'input'>,
  text: string,
  details: HookDetails['input'],
): Promise<string> {
  const { kind, files } = details;
  const passed = await hook(text, details).catch((error: unknown) => {
    const { isFault, message } = asRefusal(error);
    throw new DetentError(isFault ? 'conflict' : 'invalid_input', `The ${kind} was not stored. ${message}`);
  });
  if (passed.trim() === '' && !files) {
    throw new DetentError('invalid_input', `The ${kind} was not stored. The input hook left nothing of it.`);
  }
  checkSize(passed, `The ${kind}, after the input hook,`, limits, 'inputBytes');
  return passed;
}

function passGoals(services: Services, hook: BoundHook<'input'>, goals: GoalInput[]): Promise<GoalInput[]> {
  const pass = (text: string): Promise<string> => passInput(services, hook, text, { kind: 'goal' });
  return Promise.all(
    goals.map(async (goal) =>
      typeof goal === 'string' ? pass(goal) : { ...goal, text: await pass(goal.text) },
    ),
  );
}

/** One at a time, since there may be thousands, and a hook may call a service. */
async function passHistory(services: Services, hook: BoundHook<'input'>, history: History): Promise<History> {
  const passed: History = [];
  for (const { role, text } of history) {
    passed.push({ role, text: await passInput(services, hook, text, { kind: 'history', role }) });
  }
  return passed;
}

/** The digest stays that of the caller's text, so a repeated start is recognised whatever the hook returns. */
export async function filterStart(
  services: Services,
  sessionId: string,
  start: MessageOf<'start'>,
): Promise<MessageOf<'start'>> {
  const { runId, agent, tenant, context } = start;
  if (!services.agents.get(agent)?.definition.hooks?.input) return start;
  // A later run of a session may leave out the tenant and the context, which its first run fixed.
  const stored = await services.store.session(sessionId);
  const isContinued = stored?.agent === agent && (tenant === undefined || tenant === stored.tenant);
  const hook = isContinued
    ? await hookOfStored(services, { id: runId, sessionId, agent }, 'input')
    : bindHook(services, agent, 'input', { runId, sessionId, tenant, context });
  if (!hook) return start;
  const files = start.files?.map(({ file }) => file);
  const input = await passInput(services, hook, start.input, { kind: 'request', ...(files && { files }) });
  const history = start.history && (await passHistory(services, hook, start.history));
  return { ...start, input, history, goals: await passGoals(services, hook, start.goals ?? []) };
}

export async function filterSteer(
  services: Services,
  run: RunRow['run'],
  steer: MessageOf<'steer'>,
): Promise<MessageOf<'steer'>> {
  const hook = await hookOfStored(services, run, 'input');
  if (!hook) return steer;
  const message = steer.message?.trim()
    ? await passInput(services, hook, steer.message, { kind: 'steer' })
    : undefined;
  return { ...steer, message, goals: await passGoals(services, hook, steer.goals) };
}

/** The filter for a call that is named by its own id, or by that of its request. Nothing if there is no hook. */
export async function resultFilterFor(
  services: Services,
  run: RunRow['run'],
  id: string,
): Promise<ResultFilter | undefined> {
  const hook = await hookOfStored(services, run, 'toolResult');
  if (!hook) return undefined;
  const { firstId } = await findRow(services, run.id);
  for await (const records of readJournal(services.store, run.sessionId, firstId - 1)) {
    for (const { runId, entry } of records) {
      const call = runId === run.id ? callNamed(entry, id) : undefined;
      if (call) return new ResultFilter(hook, call, services.limits.resultBytes);
    }
  }
  throw new DetentError('not_found', `Run "${run.id}" has no call or request "${id}".`);
}

function callNamed(entry: Entry, id: string): { tool: string; callId: string } | undefined {
  if (entry.type === 'request.opened' && entry.requestId === id) {
    return { tool: entry.request.tool, callId: entry.request.callId };
  }
  return 'tool' in entry && entry.callId === id ? { tool: entry.tool, callId: id } : undefined;
}
